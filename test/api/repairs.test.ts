import { once } from "node:events";
import { createServer } from "node:http";
import { zodTextFormat } from "openai/helpers/zod";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { API_KEY, AUTO_SHELL, collect, stdoutOf } from "../support/api.js";
import { refusal } from "../support/files.js";
import { chatChunk, shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const PNG = Buffer.from("\x89PNG, as far as a signature goes", "latin1");
const images = createServer(({ url }, response) =>
  url === "/a.png" ? response.end(PNG) : response.writeHead(404).end(),
);
await once(images.listen(0, "127.0.0.1"), "listening");
afterAll(() => void images.close().closeAllConnections());
const imageHost = `127.0.0.1:${images.address().port}`;

const server = await serverForFile({
  policy: { deny: ["^shutdown"] },
  internal_hosts: [imageHost],
  upstream_retries: 1,
});
const { client, upstream } = server;
const tools = [{ type: "shell", environment: { type: "container_reference", container_id: await server.create() } }];

// What is learned of a server is kept for each model, so a test that teaches something names a model of its own.
const request = (fields = {}) => ({ model: "m", input: "Go.", tools, ...fields });
const ask = (fields?) => client.responses.create(request(fields));
const calling = (args, name = "shell") => ({ calls: [{ name, arguments: args }] });
const refused = (message) => ({ error: { status: 400, body: { error: { message } } } });
const typesOf = ({ output }) => output.map(({ type }) => type);
const codesOf = ({ warnings = [] }) => warnings.map(({ code }) => code);
const WRITTEN_CALL = '{"name":"shell","arguments":{"commands":["echo written"]}}';

test("a repaired call runs at once, and each repair is in the metrics and the turn log", async () => {
  upstream.script(calling({ command: "echo a", timeout_ms: "5000" }, "functions.shell"), { text: "Done." });
  const response = await ask();
  expect(response.output[0].action).toMatchObject({ commands: ["echo a"], timeout_ms: 5000 });
  expect(stdoutOf(response)).toEqual(["a\n"]);

  const names = ["tool_name", "argument_name", "argument_type"];
  const original = 'functions.shell {"command":"echo a","timeout_ms":"5000"}';
  const logged = (await turnLogOf(server.dataDir)).filter((record) => record.response === response.id);
  expect(logged.filter(({ type }) => type === "repair")).toMatchObject(
    names.map((name) => ({ name, original, call: response.output[0].call_id })),
  );
  const metrics = await fetch(new URL("/metrics", server.baseUrl), { headers: { authorization: `Bearer ${API_KEY}` } });
  const lines = (await metrics.text()).split("\n");
  for (const name of names) expect(lines).toContain(`shellyard_model_repairs_total{repair="${name}"} 1`);
});

test("with store: false, the turn log names a repair and leaves out what the model wrote", async () => {
  upstream.script({ text: WRITTEN_CALL }, shellStep("true"), { text: "Done." });
  const { id } = await ask({ store: false });
  const logged = (await turnLogOf(server.dataDir)).filter(({ response }) => response === id);
  expect(logged).toContainEqual(expect.objectContaining({ type: "repair", name: "call_in_text" }));
  expect(JSON.stringify(logged)).not.toContain("echo written");
});

test("the policy judges the repaired command", async () => {
  upstream.script(calling({ cmd: ["bash", "-lc", "shutdown now"] }), { text: "I may not." });
  const { id } = await ask();
  expect(await turnLogOf(server.dataDir)).toContainEqual(
    expect.objectContaining({ type: "denial", response: id, commands: ["shutdown now"] }),
  );
});

test("an approver is shown the repaired command, and that one runs", async () => {
  const { client, upstream } = await serverForTest({ approval: "client" });
  upstream.script(calling("{'command': 'echo a'}"), { text: "Done." });
  const first = await client.responses.create(request({ tools: [AUTO_SHELL] }));
  expect(JSON.parse(first.output[0].arguments).commands).toEqual(["echo a"]);

  const input = [{ type: "mcp_approval_response", approval_request_id: first.output[0].id, approve: true }];
  const second = await client.responses.create(request({ tools: [AUTO_SHELL], input, previous_response_id: first.id }));
  expect(stdoutOf(second)).toEqual(["a\n"]);
});

test.each([
  [{ commands: ["rm -r *"], workdir: "build" }, "Begin the command with cd"],
  [{ commands: ["ls"], command: "make" }, "Put every command in 'commands'"],
])("%j goes back to the model, and a model that then gives up is reported", async (args, advice) => {
  upstream.script(calling(args), { text: "All done." });
  const response = await ask();
  expect(upstream.requests[1].body.messages.at(-1).content).toContain(advice);
  expect([typesOf(response), codesOf(response)]).toEqual([["message"], ["nothing_ran"]]);
});

test("a written call never runs, and its tokens are counted", async () => {
  upstream.script({ text: WRITTEN_CALL }, shellStep("echo called"), { text: "Done." });
  const response = await ask();
  expect([stdoutOf(response), response.output_text]).toEqual([["called\n"], "Done."]);
  expect(response.usage).toMatchObject({ input_tokens: 30, output_tokens: 15 });
});

test("a model that only ever writes its calls fails the response, streamed or not", async () => {
  upstream.respondWith(() => ({ text: WRITTEN_CALL }));
  await expect(ask()).rejects.toMatchObject(refusal(502, "--tool-call-parser"));
  const events = await collect(await ask({ stream: true })).catch((error) => [error]);
  expect(JSON.stringify(events.at(-1))).toContain("tool_call_not_parsed");
});

test("thoughts in the text become a reasoning item", async () => {
  upstream.script({
    chunks: [
      ...["<th", "ink>Two and two.</", "think>Four."].map((content) => chatChunk({ content })),
      chatChunk({}, "stop"),
    ],
  });
  const stream = client.responses.stream(request());
  const deltas = (await collect(stream)).filter(({ type }) => type === "response.output_text.delta");
  expect(deltas.map(({ delta }) => delta)).toEqual(["Four."]);
  expect((await stream.finalResponse()).output).toMatchObject([
    { type: "reasoning", summary: [{ text: "Two and two." }] },
    { type: "message", content: [{ text: "Four." }] },
  ]);
});

test("on a server that enforces a format on every step, commands run and the SDK parses the answer", async () => {
  upstream.respondWith(({ messages, response_format }) => {
    const count = /\d{4}/.exec(messages.find(({ role }) => role === "tool")?.content)?.[0];
    if (response_format) return { text: JSON.stringify({ count: Number(count ?? 0) }) };
    return count ? { text: `It is ${count}.` } : { text: "Let me see.", ...shellStep("echo $((41 * 41))") };
  });
  const format = zodTextFormat(z.object({ count: z.number() }), "answer");
  expect((await client.responses.parse(request({ text: { format } }))).output_parsed).toEqual({ count: 1681 });
});

test("a server that wants reasoning_content on plain answers gets it in the second turn", async () => {
  upstream.respondWith(({ messages }) =>
    messages.some((message) => message.role === "assistant" && message.reasoning_content !== "Hm.")
      ? refused("The `reasoning_content` in the thinking mode must be passed back to the API.")
      : { reasoning: "Hm.", text: "Yes." },
  );
  const first = await ask({ model: "thinker" });
  expect((await ask({ model: "thinker", previous_response_id: first.id })).output_text).toBe("Yes.");
});

test("a parameter that the server refuses costs a warning, and not the response", async () => {
  upstream.respondWith((body) => (body.reasoning_effort ? refused('"m" does not support thinking') : { text: "Yes." }));
  const response = await ask({ model: "plain", reasoning: { effort: "low" } });
  expect([response.output_text, codesOf(response)]).toEqual(["Yes.", ["parameter_left_out"]]);
});

test("a step that breaks off after its reasoning is taken again", async () => {
  upstream.script({ reasoning: "First try.", drop: true }, { reasoning: "Second try.", ...shellStep("echo a") }, {});
  const response = await ask();
  expect(typesOf(response)).toEqual(["reasoning", "shell_call", "shell_call_output", "message"]);
  expect(JSON.stringify(response.output[0])).toContain("Second try.");
});

test("an image is fetched for a server that fetches none, under the rules for a file_url", async () => {
  upstream.respondWith((body) =>
    JSON.stringify(body).includes("http://")
      ? refused("image URLs are not currently supported, please use base64 encoded data instead")
      : { text: "A cat." },
  );
  const show = (image_url) =>
    ask({ model: "viewer", input: [{ role: "user", content: [{ type: "input_image", image_url }] }] });

  await show(`http://${imageHost}/a.png`);
  expect(JSON.stringify(upstream.requests.at(-1).body)).toContain(`data:image/png;base64,${PNG.toString("base64")}`);
  await expect(show(`http://${imageHost}/gone.png`)).rejects.toMatchObject(refusal(400, "404"));
  await expect(show(`${upstream.url}/not-listed.png`)).rejects.toMatchObject(refusal(400, "internal_hosts"));
  expect(upstream.lookups.map(({ path }) => path)).not.toContain("/v1/not-listed.png");
});
