import { expect, test } from "vitest";
import { responsesStream } from "../support/scripted-steps.js";
import { serverForFile, serverForTest } from "../support/server.js";

const { client, upstream, create } = await serverForFile();
const tools = [
  { type: "shell", environment: { type: "container_reference", container_id: await create() } },
  { type: "apply_patch" },
];
const user = (content) => ({ role: "user", content });
const prompts = () => upstream.requests.map(({ body }) => JSON.stringify([body.tools, body.messages]).slice(0, -2));

const SPELLED = String.raw`{ "timeout_ms":5000,  "commands": [ "echo caf\u00e9 \/" ] }`;

test.for([
  ["previous_response_id", {}, (first) => ({ previous_response_id: first.id, input: "More." })],
  ["replayed items", { store: false }, (first) => ({ input: [user("Go."), ...first.output, user("More.")] })],
  ["a conversation", { conversation: (await client.conversations.create()).id }, () => ({ input: "More." })],
])("with %s, each prompt begins with the one before it, byte for byte", async ([, fields, continuation]) => {
  upstream.script(
    { reasoning: "Hm.", text: "\n\n", calls: [{ name: "shell", arguments: SPELLED }] },
    { text: "Next.", calls: [{ name: "shell", arguments: { command: "true" } }] },
    { text: "Done." },
    { text: "Again." },
  );
  const first = await client.responses.create({ model: "m", input: "Go.", tools, ...fields });
  await client.responses.create({ model: "m", tools, ...fields, ...continuation(first) });

  const all = prompts();
  expect(all).toHaveLength(4);
  expect(all[3]).toContain(JSON.stringify(SPELLED));
  for (const index of [1, 2, 3]) expect(all[index].slice(0, all[index - 1].length)).toBe(all[index - 1]);
});

test("a call that the client has changed is shown as the client sent it", async () => {
  upstream.script({ calls: [{ name: "shell", arguments: SPELLED }] }, { text: "Done." }, { text: "Again." });
  const [call, ...rest] = (await client.responses.create({ model: "m", input: "Go.", tools })).output;
  const changed = { ...call, action: { commands: ["echo other"] } };
  await client.responses.create({ model: "m", tools, input: [user("Go."), changed, ...rest, user("More.")] });
  const [{ function: shown }] = upstream.requests[2].body.messages.find((message) => message.tool_calls).tool_calls;
  expect(JSON.parse(shown.arguments)).toEqual({ commands: ["echo other"] });
});

test("prompt_cache_key is passed on", async () => {
  upstream.script({ text: "Yes." });
  await client.responses.create({ model: "m", input: "Go.", prompt_cache_key: "thread-1" });
  expect(upstream.requests[0].body.prompt_cache_key).toBe("thread-1");
});

test("a Responses upstream gets prompt_cache_key, and the phase of its messages back", async () => {
  const { client, upstream } = await serverForTest({ upstream_api: "responses" });
  const withPhase = (_key, value) => (value?.type === "message" ? { ...value, phase: "final_answer" } : value);
  upstream.respondWith(() => ({
    chunks: JSON.parse(JSON.stringify(responsesStream({ text: "Yes." }, false), withPhase)),
  }));
  const first = await client.responses.create({ model: "m", input: "Go." });
  await client.responses.create({ model: "m", input: "More.", previous_response_id: first.id, prompt_cache_key: "k" });

  expect(first.output).toMatchObject([{ phase: "final_answer" }]);
  expect(upstream.requests[1].body).toMatchObject({
    prompt_cache_key: "k",
    input: [{}, { phase: "final_answer" }, {}],
  });
});
