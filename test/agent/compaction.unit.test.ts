import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Context } from "../../src/agent/compaction/context.js";
import { CutPoints } from "../../src/agent/compaction/cut-points.js";
import { countMessageTokens } from "../../src/agent/compaction/tokens.js";
import { textContent, textOf } from "../../src/models/model.js";
import { compactionSettings } from "../../src/settings/compaction.js";
import { sum } from "../../src/util/sum.js";

const seeded = { seed: 1, numRuns: 150 };
const usage = { input: 1, cachedInput: 0, output: 1, reasoning: 0 };
const summarizer = (text) => ({
  async *step() {
    yield { type: "text", delta: text };
    yield { type: "finish", reason: "stop", usage };
  },
});

const said = (role, text) =>
  role === "assistant" ? { role, text, reasoning: [], calls: [] } : { role, content: textContent(text) };

let calls = 0;
function stepOf(lengths) {
  const made = lengths.map((length) => ({
    id: `c${calls++}`,
    name: "shell",
    arguments: JSON.stringify({ commands: ["é😀".repeat(length / 20)] }),
  }));
  return [
    { role: "assistant", text: "", reasoning: [], calls: made },
    ...made.map(({ id }, index) => ({
      role: "tool",
      callId: id,
      content: textContent("1😀 out\n".repeat(lengths[index] / 8)),
    })),
  ];
}

async function compacted(messages, pipeline, { window = 1e6, model = summarizer("short") } = {}) {
  const context = new Context(messages, {
    model,
    preamble: [said("system", "RULES")],
    tools: [],
    pipeline: compactionSettings.parse(pipeline),
    cutPoints: new CutPoints(),
    window,
  });
  await context.compact(async () => {}, new AbortController().signal);
  return context.prompt;
}

const steps = fc.array(fc.array(fc.integer({ min: 0, max: 9000 }), { minLength: 1, maxLength: 3 }), { maxLength: 8 });
const history = fc
  .tuple(fc.array(fc.tuple(fc.nat(3000), steps), { maxLength: 4 }), steps)
  .map(([turns, current]) => [
    said("system", "MORE RULES"),
    ...turns.flatMap(([length, work]) => [
      said("user", "q".repeat(length)),
      ...work.flatMap(stepOf),
      said("assistant", "answer"),
    ]),
    said("user", "THE TASK"),
    ...current.flatMap(stepOf),
  ]);
const stage = fc.record({
  strategy: fc.constantFrom("digest", "window", "truncate", "summarize"),
  when: fc.oneof(
    ...["messages", "turns", "groups"].map((name) => fc.record({ [name]: fc.nat(12) })),
    fc.record({ tokens: fc.oneof(fc.nat(9000), fc.constant("50%")) }),
  ),
  keep: fc.integer({ min: 1, max: 4 }),
});
const model = fc.constantFrom("short", "", "long ".repeat(9000)).map(summarizer);

test("any pipeline fits the window, keeps calls with results and the task, and changes nothing that it was given", async () => {
  await fc.assert(
    fc.asyncProperty(
      history,
      fc.array(stage, { minLength: 1, maxLength: 3 }),
      fc.integer({ min: 1500, max: 20_000 }),
      model,
      async (messages, pipeline, window, model) => {
        const before = JSON.stringify(messages);
        const prompt = await compacted(messages, pipeline, { window, model });

        expect(sum(prompt.map(countMessageTokens))).toBeLessThanOrEqual(window * 0.75);
        for (const kept of ["RULES", "MORE RULES", "THE TASK"])
          expect(prompt.map(({ content = [] }) => textOf(content))).toContain(kept);
        const asked = prompt.flatMap(
          (message, index) => message.calls?.map(({ id }, offset) => [id, index + 1 + offset]) ?? [],
        );
        expect(prompt.flatMap(({ callId }, index) => (callId ? [[callId, index]] : []))).toEqual(asked);
        expect(prompt.at(-1).callId).toBe(messages.at(-1).callId);
        for (const { calls = [], content = [] } of prompt) {
          for (const call of calls) expect(JSON.parse(call.arguments).commands[0].isWellFormed()).toBe(true);
          expect(textOf(content).isWellFormed()).toBe(true);
        }
        expect(JSON.stringify(messages)).toBe(before);
      },
    ),
    seeded,
  );
});

test("a history under every trigger is left as it is", async () => {
  await fc.assert(
    fc.asyncProperty(history, async (messages) => {
      expect((await compacted(messages, undefined)).slice(1)).toEqual(messages);
    }),
    { ...seeded, numRuns: 30 },
  );
});

describe("each strategy", () => {
  const turn = (name) => [said("user", `ask ${name}`), ...stepOf([4000]), said("assistant", `answer ${name}`)];
  const three = () => [...turn("a"), ...turn("b"), said("user", "ask c"), ...stepOf([4000])];
  const outline = (prompt) =>
    prompt
      .filter(({ role }) => role !== "system")
      .map((message) => (message.role === "tool" ? "result" : (message.text ?? textOf(message.content))) || "call");

  test("digest shrinks all but the newest results to a small part", async () => {
    const results = (await compacted(three(), [{ strategy: "digest", when: { messages: 5 } }])).filter(
      ({ role }) => role === "tool",
    );
    expect(results.map(({ content }) => textOf(content).length < 300)).toEqual([true, true, false]);
  });

  test("window drops whole turns, until its trigger no longer holds", async () => {
    const prompt = await compacted(three(), [{ strategy: "window", when: { turns: 2 } }]);
    expect(outline(prompt)).toEqual(["ask b", "call", "result", "answer b", "ask c", "call", "result"]);
    expect(JSON.stringify(prompt[0])).toContain("not shown");
  });

  test("truncate drops old calls before what was said, and an answer with its question", async () => {
    const truncated = async (groups) => outline(await compacted(three(), [{ strategy: "truncate", when: { groups } }]));
    expect(await truncated(6)).toEqual(["ask a", "answer a", "ask b", "answer b", "ask c", "call", "result"]);
    expect(await truncated(5)).toEqual(["ask b", "answer b", "ask c", "call", "result"]);
  });

  test("summarize puts a summary in place of the old groups, or nothing if the model gives none", async () => {
    const pipeline = [{ strategy: "summarize", when: { tokens: 1000 } }];
    expect(outline(await compacted(three(), pipeline))).toEqual([
      expect.stringMatching(/Summary.*\nshort/),
      "ask c",
      "call",
      "result",
    ]);
    expect(outline(await compacted(three(), pipeline, { model: summarizer("") }))).toEqual(outline(three()));
  });
});

describe("over a long session", () => {
  const startsWith = (prompt, start) => start.every((message, index) => message === prompt[index]);

  /** Each turn compacts the whole history afresh, as a response does, and then goes on from that. */
  async function play({ turns, stepsPerTurn, outputLength, answerLength = 10, window }) {
    const options = {
      preamble: [],
      tools: [],
      pipeline: compactionSettings.parse(undefined),
      cutPoints: new CutPoints(),
      window,
    };
    const history = [];
    let [last, changes] = [[], 0];
    for (let turn = 0; turn < turns; turn++) {
      history.push(said("user", `ask ${turn}`));
      const context = new Context(history, options);
      for (let step = 0; step <= stepsPerTurn; step++) {
        await context.compact(async () => {}, new AbortController().signal);
        const prompt = context.prompt.map((message) => JSON.stringify(message));
        if (!startsWith(prompt, last)) changes++;
        last = prompt;
        const added = step < stepsPerTurn ? stepOf([outputLength]) : [said("assistant", "a".repeat(answerLength))];
        for (const message of added) context.add(message);
        history.push(...added);
      }
    }
    return { changesPerStep: changes / (turns * (stepsPerTurn + 1)), last };
  }

  test.for([
    ["short turns", { turns: 150, stepsPerTurn: 1, outputLength: 1000, window: 32_000 }],
    ["long turns", { turns: 12, stepsPerTurn: 20, outputLength: 1000, window: 32_000 }],
    ["calls too small to digest", { turns: 60, stepsPerTurn: 10, outputLength: 80, window: 32_000 }],
    ["talk alone", { turns: 200, stepsPerTurn: 0, answerLength: 1000, window: 32_000 }],
    [
      "long answers between the calls",
      { turns: 30, stepsPerTurn: 10, outputLength: 1000, answerLength: 5000, window: 32_000 },
    ],
  ])("of %s, most prompts begin with the whole of the one before", async ([, session]) => {
    const { changesPerStep } = await play(session);
    expect(changesPerStep).toBeGreaterThan(0);
    expect(changesPerStep).toBeLessThan(0.2);
  });

  test("digests never crowd out the newest whole results", async () => {
    const { last } = await play({ turns: 10, stepsPerTurn: 20, outputLength: 1000, window: 32_000 });
    const results = last.filter((message) => message.includes('"role":"tool"'));
    expect(results.slice(-8).filter((result) => result.includes("cut to fit"))).toEqual([]);
    expect(results[0]).toContain("cut to fit");
  });
});
