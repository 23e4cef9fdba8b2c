import { randomBytes } from "node:crypto";
import { on, once } from "node:events";
import { text } from "node:stream/consumers";
import { toFile } from "openai";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { Shellyard } from "../../src/client/index.js";
import { API_KEY, AUTO_SHELL, apiAt, collect, containerOf, eventsOf, stdoutOf } from "../support/api.js";
import { databaseUrlOf } from "../support/backend.js";
import { folderWith } from "../support/folder.js";
import { withNewKey } from "../support/keys.js";
import { openPort, runRaw } from "../support/raw-api.js";
import { spawnServer } from "../support/server-process.js";
import { shellIn, twoServers } from "./support.js";

const LISTENER = `node -e 'net.createServer((socket) => socket.on("error", () => {}).end("hello")).listen(7000)' >/dev/null 2>&1 &
until (: </dev/tcp/127.0.0.1/7000) 2>/dev/null; do sleep 0.1; done`;

test("either server serves a container, with the one shell that it has", async () => {
  const { a, b } = await twoServers();
  const id = await a.create({ shell_mode: "persistent" });
  await a.run(id, `word=shared; ${LISTENER}`);
  expect((await b.run(id, "echo $word")).stdout).toBe("shared\n");

  const events = await collect(
    eventsOf(await b.send("POST", `/containers/${id}/exec`, { commands: ["echo hi"], stream: true })),
  );
  expect(events.at(-1).output[0].stdout).toBe("hi\n");
  const bytes = randomBytes(3_000_000);
  expect((await runRaw(b, id, { command: "cat" }, bytes)).stdout.equals(bytes)).toBe(true);
  const file = await b.client.containers.files.create(id, { file: await toFile(bytes, "a.bin") });
  const content = await b.client.containers.files.content.retrieve(file.id, { container_id: id });
  expect(Buffer.from(await content.arrayBuffer()).equals(bytes)).toBe(true);
  expect(await text(await openPort(b, id, 7000))).toBe("hello");
  expect(await openPort(b, id, 7001)).toMatchObject({ status: 502 });

  const call = { name: "shell", arguments: { container_id: id, commands: ["echo $word"] } };
  const overMcp = await apiAt(b.baseUrl.replace("/v1", "")).send(
    "POST",
    "/mcp",
    { jsonrpc: "2.0", id: 1, method: "tools/call", params: call },
    { headers: { accept: "application/json, text/event-stream" } },
  );
  expect(await overMcp.text()).toContain('"stdout":"shared\\n"');

  const linked = await b.create({ links: [{ name: "db", container_id: id, ports: [7000] }] });
  expect((await b.run(linked, "cat </dev/tcp/db/7000")).stdout).toBe("hello");

  await b.client.containers.delete(id);
  await expect(a.run(id, "true")).rejects.toMatchObject({ status: 404 });
});

test("a conversation goes on in its container, whichever server is asked and however", async () => {
  const { a, b } = await twoServers();
  const ask = { model: "literal", tools: [AUTO_SHELL] };
  const first = await a.client.responses.create({ ...ask, input: "echo kept > note" });
  const next = { ...ask, input: "cat note", previous_response_id: first.id };
  expect(stdoutOf(await b.client.responses.create(next))).toEqual(["kept\n"]);
  const replayed = await b.client.responses.create({
    ...ask,
    input: [...first.output, { role: "user", content: "cat note" }],
  });
  expect(containerOf(replayed)).toBe(containerOf(first));
  expect(
    stdoutOf((await collect(eventsOf(await b.send("POST", "/responses", { ...next, stream: true })))).at(-1).response),
  ).toEqual(["kept\n"]);

  const socket = new WebSocket(`${b.baseUrl.replace("http", "ws")}/responses`, {
    headers: { authorization: `Bearer ${API_KEY}`, "x-shellyard-session": Buffer.from("会话").toString("latin1") },
  });
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  async function overSocket(request) {
    socket.send(JSON.stringify({ type: "response.create", store: false, ...request }));
    for await (const [data] of on(socket, "message")) {
      const event = JSON.parse(data);
      if (["response.completed", "error"].includes(event.type)) return event.response ?? event;
    }
  }
  const unstored = await overSocket({ ...next, max_tokens: 100 });
  expect(unstored.warnings).toMatchObject([{ code: "unknown_field" }]);
  expect(stdoutOf(await overSocket({ ...next, previous_response_id: unstored.id }))).toEqual(["kept\n"]);
});

test("a background response is followed and cancelled, and an approval is decided, from the other server", async () => {
  const { a, b, dataDir } = await twoServers();
  const id = await a.create();
  const running = await a.client.responses.create({
    model: "literal",
    input: "echo begun; sleep 600",
    tools: shellIn(id),
    background: true,
  });
  for await (const event of eventsOf(await b.send("GET", `/responses/${running.id}?stream=true`)))
    if (JSON.stringify(event.delta ?? "").includes("stdout")) break;
  expect((await b.client.responses.cancel(running.id)).status).toBe("cancelled");
  expect((await b.run(id, "pgrep -c sleep")).stdout).toBe("0\n");

  const asking = await withNewKey({ ...a, dataDir }, { name: "asking", settings: { approval: "operator" } });
  const result = asking.run(id, "echo approved");
  const pending = async () => (await b.client.get("/approvals?status=pending")).data;
  await expect.poll(pending).toHaveLength(1);
  await b.client.post(`/approvals/${(await pending())[0].id}`, { body: { approve: true } });
  expect((await result).stdout).toBe("approved\n");
});

test("quotas, rate limits and Idempotency-Key hold across the servers", async () => {
  const { a, b, dataDir } = await twoServers();
  const onBoth = async (name, settings) => {
    const { key } = await withNewKey({ ...a, dataDir }, { name, tenant: name, settings });
    return [a, b, a, b, a, b].map(({ baseUrl }) => apiAt(baseUrl, key));
  };
  const countAccepted = async (calls) =>
    (await Promise.allSettled(calls)).filter(({ status }) => status === "fulfilled").length;
  expect(await countAccepted((await onBoth("quota", { quota_containers: "2" })).map((api) => api.create()))).toBe(2);
  expect(
    await countAccepted((await onBoth("rate", { rate_limit: "3" })).map((api) => api.client.containers.list())),
  ).toBe(3);

  const request = { model: "literal", input: "sleep 1; echo once", tools: [AUTO_SHELL] };
  const twins = [a, b].map(({ client }) =>
    client.responses.create(request, { headers: { "idempotency-key": "same" } }),
  );
  const [one, other] = await Promise.all(twins);
  expect(other).toMatchObject({ id: one.id, status: "completed" });
});

test("files are shared, a server with another data folder is refused, and so is a forged pass", async () => {
  const { a, b, dataDir } = await twoServers();
  const file = await a.client.files.create({ file: await toFile(Buffer.from("bytes"), "a.txt"), purpose: "user_data" });
  await using yard = Shellyard.connect({ baseUrl: b.baseUrl, apiKey: API_KEY });
  const box = await yard.create();
  const { path } = await a.client.containers.files.create(box.id, { file_id: file.id });
  expect(String(await box.readFile(path))).toBe("bytes");

  await expect(spawnServer(folderWith(), ["--database-url", databaseUrlOf(dataDir)])).rejects.toThrow(
    "is not the data folder",
  );
  expect((await b.send("GET", "/containers", undefined, { headers: { "x-shellyard-peer": "forged" } })).status).toBe(
    401,
  );
});
