import { createHash } from "node:crypto";
import { connect } from "node:net";
import { pipeline } from "node:stream/promises";
import { describe, expect, test } from "vitest";
import { Dialer } from "../../src/egress/dialer.js";
import { loadSettings } from "../../src/settings/load.js";
import { AUTO_SHELL, exited, stdoutOf } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { shellyard } from "../support/run-program.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";
import { allowlist, CA_FILE, rawToProxy, reaching, says, site } from "./sites.js";

const secure = await site("secure.test", says("secure"));
const plain = await site("www.plain.test", says("plain"), { tls: false });
const denied = await site("denied.test", says("denied"), { tls: false });
const mirror = await site("mirror.test", (request, response) => pipeline(request, response).catch(() => {}), {
  tls: false,
});
const silent = await site("silent.test", () => {}, { tls: false });
const unnamed = await site("localhost", says("unnamed"), { tls: false });
const redirecting = await site("redirect.test", (request, response) =>
  response.writeHead(302, { location: decodeURIComponent(request.url.slice(1)) }).end(),
);

const server = await serverForFile({ ...reaching(secure, plain, denied, mirror, redirecting, silent) });
const { create, run, client, upstream, dataDir } = server;
const wildcard = { domain: `*.plain.test:${plain.port}` };
const id = await create(
  allowlist([secure, wildcard, mirror, redirecting, unnamed, { domain: `127.0.0.1:${unnamed.port}` }]),
);

test("with no policy there is no way out, not even through the proxy port", async () => {
  const { stdout, outcome } = await run(
    await create(),
    `env | grep -ci proxy; curl -m 1 -x 127.0.0.1:18080 ${plain.url}`,
  );
  expect([stdout, plain.requests]).toEqual(["0\n", []]);
  expect(outcome).not.toEqual(exited(0));
});

test("with a policy the sandbox still has no route of its own", async () => {
  expect(await run(id, "tail -n +2 /proc/net/route")).toMatchObject({ stdout: "", stderr: "", outcome: exited(0) });
});

describe.for([secure, plain])("$url is reached with no set-up by", ({ url }) => {
  const get = `require(u.split(':')[0]).get(u, r => r.pipe(process.stdout))`;
  test.for([
    ["curl", `curl -sS ${url}`],
    ["Python", `python -c "import urllib.request as r; print(r.urlopen('${url}').read().decode(), end='')"`],
    ["Python's requests", `python -c "from pip._vendor import requests; print(requests.get('${url}').text, end='')"`],
    ["Node's fetch", `node -e "fetch('${url}').then(r => r.text()).then(t => process.stdout.write(t))"`],
    ["Node's http", `node -e "u = '${url}'; ${get}"`],
  ])("%s", async ([, command]) => {
    expect(await run(id, command)).toMatchObject({
      stdout: url.startsWith("https") ? "secure" : "plain",
      stderr: "",
      outcome: exited(0),
    });
  });
});

test("a sandbox's own servers are reached directly", async () => {
  const own = await create(allowlist([secure]));
  const serve = `node -e "require('http').createServer((_, r) => r.end('own')).listen(9000)" & until curl -s localhost:9000; do sleep 0.1; done`;
  expect(
    (await run(own, `${serve}; node -e "fetch('http://127.0.0.1:9000').then(r => r.text()).then(console.log)"`)).stdout,
  ).toBe("ownown\n");
});

test.for(["", "--proxytunnel"])("large bodies and many connections arrive whole %s", async (flag) => {
  const sum = createHash("md5")
    .update(Buffer.alloc(20 << 20))
    .digest("hex");
  const many = `curl -sS ${flag} -Z --no-progress-meter --parallel-max 100 --parallel-immediate '${plain.url}/[1-300]' | wc -c`;
  expect((await run(id, `head -c 20M /dev/zero | curl -sS ${flag} -T - ${mirror.url} | md5sum; ${many}`)).stdout).toBe(
    `${sum}  -\n1500\n`,
  );
});

test("pipelined requests go out one at a time, and none outlives its container", async () => {
  const own = await create(allowlist([silent, plain]));
  const pipelined = (url) =>
    `exec 3<>/dev/tcp/127.0.0.1/18080; printf 'GET ${url}/%s HTTP/1.1\\r\\n\\r\\n' $(seq 20) >&3`;
  expect((await run(own, `${pipelined(plain.url)}; grep -m 20 -c '200 OK' <&3`)).stdout).toBe("20\n");
  await run(own, `${pipelined(silent.url)}; sleep 1; sleep 99 &`);
  expect(silent.requests).toHaveLength(1);
  await client.containers.delete(own);
  await expect.poll(() => new Promise((resolve) => silent.server.getConnections((_, count) => resolve(count)))).toBe(0);
});

test("an upload ends when the site answers without reading it", async () => {
  const upload = `python -c "import urllib.request as r; r.urlopen('${plain.url}/unread', b'x' * 30_000_000)"`;
  expect((await run(id, upload, { timeout_ms: 30_000 })).outcome.type).toBe("exit");
  expect(plain.requests.at(-1)).toMatchObject({ url: "/unread", "content-length": "30000000" });
});

test("a refusal is a 403 that names the domain, and is in the turn log", async () => {
  const { stdout } = await run(id, `curl -s -w '%{http_code}' ${denied.url}`);
  expect(stdout).toMatch(/denied\.test:\d+ is not in the allowed_domains.*\n403$/);
  expect(
    (await run(id, `node -e "fetch('https://${denied.domain}').catch(e => console.log(e.cause.message))"`)).stdout,
  ).toBe(`403 Shellyard refused ${denied.domain}\n`);
  expect(await turnLogOf(dataDir, id)).toContainEqual(
    expect.objectContaining({ type: "network_refusal", domain: denied.domain }),
  );
});

describe("a spelling trick is refused", () => {
  const port = denied.port;
  test.for([
    ["a final dot", `denied.test.:${port}`],
    ["upper case", `DENIED.TEST:${port}`],
    ["brackets", `[denied.test]:${port}`],
    ["brackets around an allowed name", `[${wildcard.domain.replace("*", "www").replace(":", "]:")}`],
    ["a NUL before an allowed ending", `denied.test\0.plain.test:${plain.port}`],
    ["an escaped NUL", `denied.test%00.plain.test:${plain.port}`],
    ["an allowed name as the user", `${plain.domain}@denied.test:${port}`],
    ["an allowed name as a prefix", `www.plain.test.denied.test:${plain.port}`],
    ["an allowed ending with no dot", `notplain.test:${plain.port}`],
    ["another port of an allowed name", `www.plain.test:${port}`],
    ["a number for an address", `2130706433:${unnamed.port}`],
    ["a listed name that resolves to loopback", unnamed.domain],
    ["a listed loopback address", `127.0.0.1:${unnamed.port}`],
  ])("%s", async ([, authority]) => {
    for (const line of [`CONNECT ${authority}`, `GET http://${authority}/`]) {
      expect((await run(id, rawToProxy(`${line} HTTP/1.1\r\nHost: ${plain.domain}\r\n\r\n`))).stdout).toMatch(
        /^HTTP\/1.1 40[03] /,
      );
    }
    expect([...denied.requests, ...unnamed.requests]).toEqual([]);
  });

  test("a redirect, which is checked afresh", async () => {
    expect((await run(id, `curl -sL ${redirecting.url}/${encodeURIComponent(denied.url)}`)).stdout).toContain(
      "not in the allowed_domains",
    );
  });

  test("a Host header that differs from the URL, which is not passed on", async () => {
    await run(id, `curl -s -H 'Host: denied.test' ${plain.url}/fronted`);
    expect(plain.requests.at(-1)).toMatchObject({ url: "/fronted", host: plain.domain });
  });
});

test("the result names each refused host once, though the program has hidden the refusal", async () => {
  const own = await create(allowlist([secure]));
  expect((await run(own, "for host in a a b; do curl -s https://$host.test; done")).stderr).toMatch(
    /^\[shellyard\] A connection was refused: a.test:443 is not in the allowed_domains[^:]*: b.test:443 [^:]*$/,
  );
  expect((await run(own, "true")).stderr).toBe("");
});

test("a preset stands for its domains, in a request and in the operator's list, unless an internal host has its name", async () => {
  const strict = await serverForTest({ allowed_domains: ["pypi", "npm"], internal_hosts: ["npm=127.0.0.1"] });
  const domainsFor = async (...allowed_domains) =>
    (await strict.client.containers.create({ name: "n", network_policy: { type: "allowlist", allowed_domains } }))
      .network_policy.allowed_domains;
  expect(await domainsFor("pypi", "npm")).toEqual(["pypi.org", "files.pythonhosted.org", "npm"]);
  expect(await domainsFor("pypi.org")).toEqual(["pypi.org"]);
  await expect(domainsFor("apt")).rejects.toThrow("is not allowed");
});

test("doctor --allow says whether a sandbox reaches a domain, and if not, what to set", async () => {
  const hosts = ["--internal-hosts", secure.internal];
  const domainLines = async (...args) =>
    (await shellyard(["doctor", ...hosts, ...args])).stdout.split("\n").filter((line) => line.includes(" domain "));
  expect(await domainLines("--outbound-ca", CA_FILE, "--allow", secure.domain, unnamed.domain)).toEqual([
    `ok    domain ${secure.domain}: ${secure.url}/ answered 200`,
    expect.stringMatching(/^FAIL .*not on the public internet.*internal_hosts/),
  ]);
  expect(await domainLines("--allow", secure.domain)).toEqual([
    expect.stringMatching(/^FAIL .*certificate.*outbound_ca/),
  ]);
});

test("Shellyard itself is refused", async () => {
  const { host } = new URL(server.baseUrl);
  expect((await run(await create(allowlist([{ domain: host }])), `curl -s http://${host}/healthz`)).stdout).toContain(
    "internal_hosts",
  );
});

test.for([{ allowed_domains: [] }, { allowed_domains: ["https://a.com"] }, { allowed_domains: ["*"] }, {}])(
  "the allowlist %j is refused, not taken for all",
  async (policy) => {
    await expect(create({ network_policy: { type: "allowlist", ...policy } })).rejects.toMatchObject({ status: 400 });
  },
);

test.for(["stateless", "persistent"])("the policy of a running %s container can be changed", async (shell_mode) => {
  const own = await create({ shell_mode });
  const change = (body) => client.post(`/containers/${own}`, { body });
  await run(own, "true");
  expect(await change(allowlist([plain]))).toMatchObject({
    network_policy: { type: "allowlist", allowed_domains: [plain.domain] },
  });
  expect((await run(own, `curl -s ${plain.url}`)).stdout).toBe("plain");
  await change(allowlist([secure]));
  expect((await run(own, `curl -s ${plain.url}`)).stdout).toContain("not in the allowed_domains");
  await change({ network_policy: { type: "disabled" } });
  expect((await run(own, `env | grep -ci proxy; curl -sm 1 -x 127.0.0.1:18080 ${secure.url}`)).stdout).toBe("0\n");
});

test("the network comes back with a sandbox that was killed", async () => {
  const own = await create(allowlist([secure]));
  await sandboxOf(dataDir, own).kill();
  expect((await run(own, `curl -s ${secure.url}`)).stdout).toBe("secure");
});

test("the operator's default applies, and the operator's list narrows requests", async () => {
  const own = await serverForTest({
    ...reaching(secure, plain),
    describe_environment: true,
    default_domains: [plain.domain],
    allowed_domains: [secure.domain],
  });
  own.upstream.script(shellStep(`curl -s ${plain.url}`), { text: "ok" });
  expect(stdoutOf(await own.client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] }))).toEqual([
    "plain",
  ]);
  expect(own.upstream.requests[0].body.messages[0].content).toContain(`reaches only ${plain.domain}`);
  await expect(own.create(allowlist([denied]))).rejects.toThrow(/denied\.test.*allowed_domains/);
});

test("a file_url goes through the same check, redirects included", async () => {
  const ask = (file_url) =>
    client.responses.create({
      model: "m",
      tools: [AUTO_SHELL],
      input: [{ role: "user", content: [{ type: "input_file", file_url }] }],
    });
  upstream.script(shellStep("cat *note.txt"), { text: "ok" });
  expect(stdoutOf(await ask(`${secure.url}/note.txt`))).toEqual(["secure"]);
  for (const url of [unnamed.url, `${redirecting.url}/${encodeURIComponent(unnamed.url)}`])
    await expect(ask(url)).rejects.toThrow("internal_hosts");
  expect(unnamed.requests).toEqual([]);
});

describe("a company's proxy", async () => {
  // It answers for every name and address itself, and dials only the test's own site.
  const company = await site("127.0.0.1", says("via proxy"), { tls: false });
  const tunnels = [];
  company.server.on("connect", ({ url, headers }, socket) => {
    tunnels.push({ url, ...headers });
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(secure.port, "127.0.0.1"), socket).catch(() => {});
  });
  const settings = { outbound_proxy: company.url.replace("//", "//me:pass@"), ...reaching() };
  const login = { "proxy-authorization": `Basic ${btoa("me:pass")}` };

  test("carries tunnels and plain requests, with its login", async () => {
    const own = await serverForTest({ ...settings, outbound_proxy_resolves: true });
    const { stdout } = await own.run(
      await own.create(allowlist([{ domain: "secure.test" }])),
      "curl -sS https://secure.test http://secure.test/a",
    );
    expect(stdout).toBe("securevia proxy");
    expect([tunnels.at(-1), company.requests.at(-1)]).toMatchObject([
      { url: "secure.test:443", ...login },
      { url: "http://secure.test:80/a", ...login },
    ]);
  });

  test("is asked for the address that was checked, which is resolved once", async () => {
    const answers = [["93.184.216.34"], ["93.184.216.34", "127.0.0.1"]];
    const dialer = new Dialer(loadSettings({ env: {}, flags: settings }), async () => answers.shift());
    (await dialer.connect({ host: "secure.test", port: 443 })).destroy();
    expect(tunnels.at(-1).url).toBe("93.184.216.34:443");
    await expect(dialer.connect({ host: "secure.test", port: 443 })).rejects.toThrow("loopback");
  });
});

test("* needs its setting, and reaches neither a private address nor an internal host that is not named", async () => {
  const all = (...more) => allowlist([{ domain: "*" }, ...more]);
  await expect(create(all())).rejects.toThrow("allow_all_domains");
  const bounded = await serverForTest({ allow_all_domains: true, allowed_domains: ["example.test"] });
  await expect(bounded.create(all())).rejects.toThrow("The domain '*' is not allowed");

  const open = await serverForTest({ allow_all_domains: true, ...reaching(plain, denied) });
  const box = await open.create(all(plain));
  const urls = [plain.url, denied.url, unnamed.url].join(" ");
  expect((await open.run(box, `for url in ${urls}; do curl -fs --noproxy '' $url; done`)).stdout).toBe("plain");
  expect((await open.client.get(`/containers/${box}/refusals`)).data).toMatchObject([
    { host: denied.domain, fix: "allowed_domains" },
    { host: unnamed.domain, fix: "internal_hosts" },
  ]);
  const secret = { domain: "any.test", name: "TOKEN", value: "x" };
  await expect(open.create(allowlist([{ domain: "*" }], [secret]))).rejects.toThrow("not in 'allowed_domains'");

  // Behind a company's proxy any name counts as public, and this site stands in for that proxy.
  const company = { outbound_proxy: `http://127.0.0.1:${plain.port}`, outbound_proxy_resolves: true };
  const behindProxy = await serverForTest({ allow_all_domains: true, ...company });
  expect((await behindProxy.run(await behindProxy.create(all()), "curl -s any.test:1234")).stdout).toBe("plain");
});
