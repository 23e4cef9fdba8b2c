import fc from "fast-check";
import { expect, test } from "vitest";
import { withThinkTagsSplit } from "../../../src/models/repairs/think-tags.js";
import { modelThatWrites, step, user } from "../../support/models.js";

async function read(pieces, fields = {}) {
  const { text, reasoning } = await step(withThinkTagsSplit(modelThatWrites(pieces)), fields);
  return [reasoning.map((block) => block.text.trim()).join("|"), text];
}

const cutAt = (text, cuts) => [0, ...cuts].map((start, index) => text.slice(start, cuts[index]));

test.each([
  ["<think>Two and two.</think>Four.", "Two and two.", "Four."],
  ["\n<think>\nTwo and two.\n</think>\n\nFour.", "Two and two.", "Four."],
  ["<think>\n\n</think>\n\nFour.", "", "Four."],
  ["<think>Is 1 < 2? </thin</think>Yes.", "Is 1 < 2? </thin", "Yes."],
  ["<think>It never ends", "It never ends", ""],
  ["[THINK]Sum.[/THINK]Four.", "Sum.", "Four."],
  ["<thinking>Sum.</thinking>Four.", "Sum.", "Four."],
  ["<|channel|>analysis<|message|>Sum.<|end|><|start|>assistant<|channel|>final<|message|>Four.", "Sum.", "Four."],
  ["Two and two.\n</think>\nFour.", "Two and two.", "Four."],
  ["<think>Sum.</think>It uses <think>a</think>.", "Sum.", "It uses <think>a</think>."],
  ["Models write <think>a</think> first.", "", "Models write <think>a</think> first."],
  ["The tag `</think>` ends a thought.", "", "The tag `</think>` ends a thought."],
  ["I ran `ls`. </think>Four.", "I ran `ls`.", "Four."],
  ["It ends in </think> too.", "", "It ends in </think> too."],
  ["Use:\n```py\nsub('.*?</think>')\n```", "", "Use:\n```py\nsub('.*?</think>')\n```"],
  ["  <thin ice>", "", "  <thin ice>"],
  ["<thi", "", "<thi"],
])("%j is read the same wherever the stream is cut", async (written, thought, answer) => {
  const cuts = fc.uniqueArray(fc.nat(written.length)).map((places) => places.toSorted((a, b) => a - b));
  const isRead = async (places) => {
    expect(await read(cutAt(written, places), { readsWhole: true })).toEqual([thought, answer]);
  };
  await fc.assert(fc.asyncProperty(cuts, isRead), { seed: 1, numRuns: 50 });
  await isRead([...written].map((_, index) => index + 1));
});

test("tags that the prompt asks for stay in the answer", async () => {
  const written = "<thinking>Sum.</thinking>Four.";
  expect(await read([written], { messages: [user("Reason in <thinking> tags.")] })).toEqual(["", written]);
});

test("a stream is held back for a closing tag only after the model has left out an opening one", async () => {
  const model = withThinkTagsSplit(modelThatWrites(["Sum.", "</think>", "Four."]));
  expect((await step(model)).events[0]).toEqual({ type: "text", delta: "Sum." });
  expect(await step(model)).toMatchObject({ reasoning: [{ text: "Sum." }], text: "Four." });
});
