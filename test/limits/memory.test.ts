import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { AUTO_SHELL, stdoutOf } from "../support/api.js";
import { upload } from "../support/files.js";
import { chatChunk, shellStep } from "../support/scripted-upstream.js";
import { cappedServer } from "./support.js";

const shellCall = (args) => ({ calls: [{ name: "shell", arguments: args }] });
const failure = (limit) => ({ message: expect.stringContaining(limit) });
const imagesIn = ({ body }) =>
  body.messages.flatMap(({ content }) => content).filter((part) => part?.type === "image_url");

test.for([false, true])("text without end fails its response (background: %s)", async (background) => {
  const { send, upstream } = await cappedServer();
  upstream.script({ endless: { chunk: chatChunk({ content: "λ word ".repeat(10_000) }) } });
  const events = await (await send("POST", "/responses", { model: "m", input: "go", background, stream: true })).text();
  const { response } = JSON.parse(events.slice(events.lastIndexOf("data: ") + 6));
  expect(response).toMatchObject({ status: "failed", error: failure("max_reply_size") });
});

test("ten models that talk without end at once each fail, and small requests are answered meanwhile", async () => {
  const { client, upstream } = await cappedServer();
  upstream.respondWith(() => ({ endless: { chunk: chatChunk({ content: "λ word ".repeat(10_000) }) } }));
  const all = Array.from({ length: 10 }, () =>
    client.responses.create({ model: "m", input: "go" }).catch((error) => error),
  );
  expect(
    (await client.responses.create({ model: "literal", input: "echo fine", tools: [AUTO_SHELL] })).output_text,
  ).toBe("fine\n");
  for (const error of await Promise.all(all)) expect(error.message).toMatch(/max_reply_size|request_memory/);
});

test("10 MB of output in each of 40 steps fails the response, which keeps its steps and can be continued", async () => {
  const { client, upstream } = await cappedServer();
  upstream.respondWith(() =>
    shellCall({ commands: ["yes 'λ a line of a log' | head -c 10000000"], max_output_length: 1e7 }),
  );
  const { id } = await client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], background: true });
  await expect.poll(() => upstream.requests.length, { timeout: 80_000 }).toBe(7);
  await expect
    .poll(async () => (await client.responses.retrieve(id)).error)
    .toMatchObject(failure("max_response_size"));

  upstream.script({ text: "done" });
  expect((await client.responses.create({ model: "m", input: "stop", previous_response_id: id })).output_text).toBe(
    "done",
  );
});

test("of six bodies of 90 MB at once, each is served or told to come back", async () => {
  const { send, upstream } = await cappedServer();
  upstream.respondWith(() => ({ text: "ok" }));
  const body = JSON.stringify({ model: "m", input: "word ".repeat(18 << 20) });
  const zipped = { body: gzipSync(body), headers: { "content-encoding": "gzip" } };
  for (const options of [{}, zipped]) {
    const answers = await Promise.all(Array.from({ length: 6 }, () => send("POST", "/responses", body, options)));
    const outcomes = answers.map(({ status, headers }) => `${status} ${headers.get("retry-after")}`);
    expect(outcomes).toContain("200 null");
    expect(outcomes.filter((outcome) => !["200 null", "429 2"].includes(outcome))).toEqual([]);
  }
});

test("a conversation of 300 screenshots can be paged, and goes on with the newest", async () => {
  const server = await cappedServer();
  const { id } = await server.client.conversations.create({});
  const image = { type: "input_image", image_url: `data:image/png;base64,${"A".repeat(1.5e6)}` };
  const screenshot = (number) => ({ role: "user", content: [{ type: "input_text", text: `shot ${number}` }, image] });
  for (let first = 0; first < 300; first += 12)
    await server.client.conversations.items.create(id, {
      items: Array.from({ length: 12 }, (_, at) => screenshot(first + at)),
    });
  await server.stop();

  const { client, peakMemoryMb } = await server.restart();
  const before = peakMemoryMb();
  const [newest] = (await client.conversations.items.list(id, { limit: 1 })).data;
  expect(await client.conversations.items.retrieve(newest.id, { conversation_id: id })).toEqual(newest);
  await client.conversations.items.delete(newest.id, { conversation_id: id });
  expect([newest.content[0].text, peakMemoryMb() - before < 50]).toEqual(["shot 299", true]);
  expect(await client.conversations.items.list(id, { limit: 100 })).toMatchObject({
    has_more: true,
    data: { length: 22 },
  });

  server.upstream.script({ text: "seen" });
  await client.responses.create({ model: "m", conversation: id, input: "What now?" });
  expect(imagesIn(server.upstream.requests[0])).toHaveLength(69);
});

test("images that are named by id are loaded only up to the limit on history", async () => {
  const { client, upstream } = await cappedServer();
  const file = await upload(client, "a.png", Buffer.from(`\x89PNG${"a".repeat(20e6)}`, "latin1"));
  const asked = { role: "user", content: [{ type: "input_image", file_id: file.id }] };
  await expect(client.responses.create({ model: "m", input: Array(80).fill(asked) })).rejects.toMatchObject(
    failure("max_history_size"),
  );

  upstream.script({ text: "seen" });
  await client.responses.create({
    model: "m",
    input: [
      ...Array(80)
        .fill([asked, { role: "assistant", content: "ok" }])
        .flat(),
      asked,
    ],
  });
  expect(imagesIn(upstream.requests[0])).toHaveLength(4);
});

test("other requests are answered while one of 100,000 messages is handled", async () => {
  const { client, send, upstream } = await cappedServer();
  upstream.script({ text: "ok" });
  const input = Array.from({ length: 100_000 }, (_, number) => ({ role: "user", content: `message ${number}` }));
  const large = client.responses.create({ model: "m", input });
  let answered = 0;
  for (; upstream.requests.length === 0; answered++) await (await send("GET", "/../healthz")).text();
  expect([(await large).output_text, answered > 20]).toEqual(["ok", true]);
});

test("a call of 100 commands writes a small multiple of its output", async () => {
  const { client, upstream, pid } = await cappedServer();
  const writtenBytes = () => Number(/wchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, "utf8"))[1]);
  upstream.script(shellStep(...Array(100).fill("seq 20000")), { text: "done" });
  const before = writtenBytes();
  const response = await client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] });
  // The output goes to the log, the client and twice to the store, whose write-ahead log doubles that.
  expect((writtenBytes() - before) / stdoutOf(response).join("").length).toBeLessThan(12);
  expect(stdoutOf(await client.responses.retrieve(response.id))).toEqual(stdoutOf(response));
});

test("output that the server has no memory for is dropped with a note, and the command's outcome is kept", async () => {
  const { create, run } = await cappedServer("--request-memory", "12m");
  const id = await create();
  const command = "yes | head -c 9000000; sleep 2; exit 3";
  const results = await Promise.all([1, 2, 3].map(() => run(id, command, { max_output_length: 1e7 })));
  expect(results.map(({ outcome }) => outcome.exit_code)).toEqual([3, 3, 3]);
  expect(results.map(({ stdout, stderr }) => stdout.length === 9e6 || stderr.includes("request_memory"))).toEqual([
    true,
    true,
    true,
  ]);
  expect(results.some(({ stderr }) => stderr)).toBe(true);
});

test("large outputs at once in a small container all arrive whole", async () => {
  const { create, run } = await cappedServer();
  const id = await create({ memory_limit: "128m" });
  const results = await Promise.all(
    Array.from({ length: 20 }, () => run(id, "yes | head -c 3900000", { max_output_length: 4e6 })),
  );
  expect(results.map(({ stdout, stderr }) => [stdout.length, stderr])).toEqual(Array(20).fill([3_900_000, ""]));
});

test("a command that waits too long for the container's memory goes on without its output", async () => {
  const { create, run, send } = await cappedServer();
  const id = await create({ memory_limit: "128m" });
  const large = (name, then) => ({
    commands: [`yes | head -c 3900000; touch ${name}; ${then}`],
    max_output_length: 4e6,
  });
  for (const name of ["a", "b", "c", "d"]) {
    send("POST", `/containers/${id}/exec`, large(name, "sleep 60")).catch(() => {});
    await run(id, `until [ -e ${name} ]; do sleep 0.1; done`);
  }
  expect(await run(id, "", { ...large("e", "exit 3"), timeout_ms: 4000 })).toMatchObject({
    stderr: expect.stringContaining("were dropped"),
    outcome: { exit_code: 3 },
  });
});
