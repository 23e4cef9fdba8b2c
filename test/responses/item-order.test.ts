import { expect, test } from "vitest";
import { chatChunk, DONE } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { client, upstream } = await serverForFile();

test("reasoning that arrives after the answer adds no empty message", async () => {
  const reasoning_details = [{ type: "reasoning.encrypted", data: "sealed" }];
  upstream.script({
    chunks: [chatChunk({ content: "Hello." }), chatChunk({ reasoning_details }), chatChunk({}, "stop"), DONE],
  });
  const { output } = await client.responses.stream({ model: "scripted", input: "Hello?" }).finalResponse();
  expect(output.map(({ type }) => type)).toEqual(["message", "reasoning"]);
});

test("instructions that come before a compaction item reach the model as instructions", async () => {
  upstream.script({ text: "A summary." }, { text: "Bonjour." });
  const rule = { role: "developer", content: "Answer in French." };
  const past = [rule, { role: "user", content: "Hello?" }, { role: "assistant", content: "Salut." }];
  const { output } = await client.responses.compact({ model: "scripted", input: past });
  await client.responses.create({
    model: "scripted",
    input: [...past, output.at(-1), { role: "user", content: "Again?" }],
  });
  expect(upstream.requests[1].body.messages[0]).toEqual({ role: "system", content: rule.content });
});
