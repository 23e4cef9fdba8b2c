import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { containerOf, stdoutOf } from "../support/api.js";
import { allRows, lookInside } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { park } from "../support/parking.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { allowlist, CA_FILE, reaching, site } from "./sites.js";

const VALUE = "s3cret/value+42";

function echo({ url, headers }, response) {
  const text = JSON.stringify([url, headers.authorization, btoa(headers.authorization ?? "")]);
  response.setHeader("x-echo", text);
  if (url === "/gzip") return response.setHeader("content-encoding", "gzip").end(gzipSync(text));
  if (url === "/zstd") return response.setHeader("content-encoding", "zstd").end(text);
  return response.end(text);
}

const api = await site("api.test", echo);
const other = await site("other.test", echo);
const insecure = await site("insecure.test", echo, { tls: false });
const impostor = await site("impostor.test", echo, { certifiedAs: "somebody.test" });

const logged = [];
const settings = { ...reaching(api, other, insecure, impostor), log_level: "debug" };
const { create, run, client, upstream, dataDir } = await serverForFile(settings, {
  logTo: { write: (line) => logged.push(line) },
});
const secrets = [api, insecure, impostor].map(({ domain }) => ({ domain, name: "TOKEN", value: VALUE }));
const policy = allowlist([api, other, insecure, impostor], secrets);
const id = await create(policy);
const placeholder = (await run(id, "printf %s $TOKEN")).stdout;
const curl = async (options, container = id) =>
  (await run(container, `curl -sSi -H "Authorization: Bearer $TOKEN" ${options}`)).stdout;

test("the value goes to its domain in a header, a query and Basic authentication", async () => {
  await curl(`"${api.url}/?key=$TOKEN"`);
  await run(
    id,
    `curl -s -u "me:$TOKEN" ${api.url}; node -e "fetch('${api.url}', { headers: { 'x-key': process.env.TOKEN } })"`,
  );
  expect(api.requests.slice(-3)).toMatchObject([
    { authorization: `Bearer ${VALUE}`, url: `/?key=${encodeURIComponent(VALUE)}` },
    { authorization: `Basic ${btoa(`me:${VALUE}`)}` },
    { "x-key": VALUE },
  ]);
});

test.for([
  `"${api.url}/?key=$TOKEN"`,
  `${api.url}/gzip`,
  `${api.url}/zstd`,
  `-H "Authorization:" -u "me:$TOKEN" ${api.url}`,
])("an echo is scrubbed: curl %s", async (options) => {
  const answer = await curl(options);
  expect(answer).toMatch(/placeholder_|cannot be checked/);
  const decoded = (answer.match(/[\w+/]{16,}/g) ?? []).map((word) => Buffer.from(word, "base64").toString("latin1"));
  expect([answer, ...decoded].join()).not.toContain("s3cret");
});

describe("the value is not sent", () => {
  test("to another allowed domain, which is not intercepted", async () => {
    expect(await curl(`-v --stderr - ${other.url}`)).toMatch(/issuer: CN=Test company/);
    expect(other.requests.at(-1).authorization).toBe(`Bearer ${placeholder}`);
    expect(await curl(`-v --stderr - ${api.url}`)).toMatch(/issuer: CN=Shellyard/);
  });

  test.for(["", "--proxytunnel"])("without TLS %s", async (flag) => {
    const before = insecure.requests.length;
    await curl(`${flag} ${insecure.url}`);
    expect(insecure.requests.slice(before)).toMatchObject([{ authorization: `Bearer ${placeholder}` }]);
  });

  test("to a server whose certificate is for another name", async () => {
    expect(await curl(impostor.url)).toMatch(/502.*altnames/s);
    expect(impostor.requests).toEqual([]);
  });

  test.for([
    ["Host", `-H "Host: ${other.domain}" ${api.url}`],
    ["the TLS name", `-k --connect-to ${other.domain}:${api.domain} -H "Host: ${api.domain}" ${other.url}`],
    ["the request's target", `--request-target ${other.url}/ ${api.url}`],
  ])("if %s disagrees with the tunnel", async ([, options]) => {
    const before = api.requests.length + other.requests.length;
    expect(await curl(options)).toMatch(/403.*TLS name and its Host/s);
    expect(api.requests.length + other.requests.length).toBe(before);
  });
});

test("no secret is in the environment, the files, the model's input, the answer, the store or the logs", async () => {
  upstream.script(shellStep(`env; curl -s -H "Authorization: Bearer $TOKEN" ${api.url} | tee saved`), { text: "ok" });
  const request = {
    model: "m",
    input: "go",
    tools: [{ type: "shell", environment: { type: "container_auto", ...policy } }],
  };
  const response = await client.responses.create(request, { headers: { "idempotency-key": "k" } });
  expect(stdoutOf(response)[0]).toMatch(/TOKEN=placeholder_.*Bearer placeholder_/s);
  expect(api.requests.at(-1).authorization).toBe(`Bearer ${VALUE}`);

  const [inside, described] = await lookInside(
    dataDir,
    containerOf(response),
    "cat /proc/*/environ /proc/*/cmdline /mnt/data/* /.shellyard/state/* /.shellyard/run/job-* 2>/dev/null",
  );
  const onDisk = readdirSync(dataDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const places = [inside, described, upstream.requests, response, await client.containers.list(), logged];
  const stored = [
    JSON.stringify(allRows(dataDir)),
    ...onDisk.map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1")),
  ];
  expect([inside, stored.join()]).toEqual(Array(2).fill(expect.stringContaining("placeholder_")));
  expect(JSON.stringify([places, stored]).includes("s3cret")).toBe(false);
});

test("a secret outlives parking", async () => {
  const own = await create(policy);
  await park({ client }, own);
  await curl(`${api.url}/woken`, own);
  expect(api.requests.at(-1)).toMatchObject({ url: "/woken", authorization: `Bearer ${VALUE}` });
});

test("after a restart the error says to send the secret again, and doing so mends it", async () => {
  const { start } = installation("--outbound-ca", CA_FILE, "--internal-hosts", api.internal);
  const before = await start();
  const body = allowlist([api], secrets.slice(0, 1));
  const own = await before.create({ ...body, shell_mode: "persistent" });
  await before.run(own, "KEPT=$TOKEN");
  await before.stop("SIGKILL");

  const after = await start();
  const call = async () => (await after.run(own, `curl -sS -H "Authorization: $KEPT" ${api.url}`)).stdout;
  expect(await call()).toMatch(/secret TOKEN.*restarted.*again/);
  await after.client.post(`/containers/${own}`, { body });
  await call();
  expect(api.requests.at(-1).authorization).toBe(VALUE);
});

test.for([
  [{ domain: "elsewhere.test", name: "A", value: "v" }, /not in 'allowed_domains'/],
  [{ domain: api.domain, name: "A", value: "a\r\nb: c" }, /one line/],
])("the secret %j is refused", async ([secret, message]) => {
  await expect(create(allowlist([api], [secret]))).rejects.toThrow(message);
});
