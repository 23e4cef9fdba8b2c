import { expect, test } from "vitest";
import { functionTool } from "../../src/agent/client-tools.js";
import { Context } from "../../src/agent/compaction/context.js";
import { CutPoints } from "../../src/agent/compaction/cut-points.js";
import { hostedShellTool, shellResult } from "../../src/agent/shell-tool.js";
import { runTurn } from "../../src/agent/turn.js";
import { textOf } from "../../src/models/model.js";
import { ApiError, errors } from "../../src/protocol/errors.js";
import { newId } from "../../src/protocol/ids.js";
import { compactionSettings } from "../../src/settings/compaction.js";
import { exited } from "../support/api.js";
import { user } from "../support/models.js";

const usage = { input: 1, cachedInput: 0, output: 10, reasoning: 0 };
const shell = (...commands) => ({ name: "shell", arguments: JSON.stringify({ commands }) });
const lookUp = { name: "look_up", arguments: "{}" };
const tools = [hostedShellTool("cntr_1", { shellMode: "stateless" }), functionTool({ name: "look_up" })];

/** Runs a turn whose model takes these steps: each is a text, a list of calls, or an error to throw. */
async function play(steps, { decide = () => undefined, ...changes } = {}) {
  const [requests, events, ran] = [[], [], []];
  const model = {
    async *step(request) {
      const step = steps[Math.min(requests.push(request), steps.length) - 1];
      if (step instanceof Error) throw step;
      if (typeof step === "string") yield { type: "text", delta: step };
      else for (const call of step) yield { type: "call", call: { id: newId("call"), ...call } };
      yield { type: "finish", reason: "stop", usage };
    },
  };
  const run = async ([command]) => {
    ran.push(command);
    return shellResult([{ stdout: `ran ${command}`, stderr: "", outcome: exited(0) }]);
  };
  const pipeline = compactionSettings.parse(undefined);

  const ending = await runTurn({
    model,
    context: new Context([user("go")], {
      model,
      preamble: [],
      tools: [],
      pipeline,
      cutPoints: new CutPoints(),
      window: 100_000,
    }),
    firstCalls: [],
    authorize: async (_, { shell: { commands } }) => decide(commands[0]) ?? { type: "run", run: () => run(commands) },
    tools,
    toolChoice: "auto",
    options: {},
    maxSteps: 10,
    maxToolCalls: Infinity,
    emit: async ({ type }) => void events.push(type),
    signal: new AbortController().signal,
    ...changes,
  }).catch((error) => error);

  const results = (requests.at(-1)?.messages ?? []).flatMap(({ role, content }) =>
    role === "tool" ? textOf(content) : [],
  );
  return { ending, requests, events, ran, results };
}

test("calls run in order, and their results go to the model, until it answers", async () => {
  expect(await play([[shell("a"), shell("b")], "done"])).toMatchObject({
    ending: "stop",
    ran: ["a", "b"],
    results: ["exit_code: 0\nstdout:\nran a", "exit_code: 0\nstdout:\nran b"],
    events: ["step.end", "call", "call.end", "call", "call.end", "text", "step.end"],
  });
});

test("a call does not run if its event cannot be stored", async () => {
  const full = new Error("the disk is full");
  const emit = async ({ type }) => (type === "call" ? Promise.reject(full) : undefined);
  expect(await play([[shell("a")]], { emit })).toMatchObject({ ending: full, ran: [] });
});

test("a refusal goes to the model, which goes on", async () => {
  const decide = (command) => (command === "bad" ? { type: "refuse", message: "No." } : undefined);
  expect(await play([[shell("bad"), shell("good")], "done"], { decide })).toMatchObject({
    ending: "stop",
    ran: ["good"],
    results: ["No.", expect.stringContaining("ran good")],
  });
});

test.for([
  ["a function of the client's", [lookUp], undefined, "call"],
  ["a call that needs approval", [shell("a")], { type: "ask", approvalId: "mcpr_1" }, "approval"],
])("%s ends the turn", async ([, calls, decision, event]) => {
  const { ending, events, ran } = await play([calls, "never"], { decide: () => decision });
  expect({ ending, events, ran }).toEqual({ ending: "stop", events: ["step.end", event], ran: [] });
});

test("approved calls of an earlier turn run before the model is asked", async () => {
  const { requests, results } = await play(["done"], { firstCalls: [{ id: "call_1", ...shell("approved") }] });
  expect([requests.length, results]).toEqual([1, [expect.stringContaining("ran approved")]]);
});

test.for([
  ["an unknown tool", { name: "nope", arguments: "{}" }, "no tool named 'nope'"],
  ["broken JSON", { name: "shell", arguments: "{" }, "not valid JSON"],
  ["a call over a limit", shell("huge"), "Too large."],
])("%s is sent back to be corrected, five times at most", async ([, call, message]) => {
  const decide = (command) => (command === "huge" ? { type: "invalid", message: "Too large." } : undefined);
  const corrected = await play([...Array(4).fill([call]), [shell("a")], [call], "done"], { decide });
  expect(corrected).toMatchObject({ ending: "stop", ran: ["a"] });
  expect(corrected.results[0]).toContain(message);

  const { ending, requests } = await play([[call]], { decide });
  expect([ending.code, requests.length]).toEqual(["invalid_tool_calls", 5]);
});

test("a turn ends at its limit of steps", async () => {
  expect(await play([[shell("a")]], { maxSteps: 3 })).toMatchObject({
    ending: "max_steps",
    ran: ["a", "a", "a"],
  });
});

test("the limit on output tokens is for all steps together", async () => {
  const { ending, requests } = await play([[shell("a")]], { options: { maxOutputTokens: 25 } });
  expect([ending, requests.map(({ maxOutputTokens }) => maxOutputTokens)]).toEqual(["length", [25, 15, 5]]);
});

test("no call runs past the limit of calls, even if the model ignores tool_choice", async () => {
  const { ran, requests } = await play([[shell("a"), shell("b")], "done"], {
    maxToolCalls: 1,
    tools: tools.slice(0, 1),
  });
  expect([ran, requests[1].toolChoice]).toEqual([["a"], "none"]);
});

test("a forced tool is forced only until a call has run", async () => {
  const { requests } = await play([[shell("a")], "done"], { toolChoice: "required" });
  expect(requests.map(({ toolChoice }) => toolChoice)).toEqual(["required", "auto"]);
});

test("a prompt that the upstream finds too long is tried once more", async () => {
  const tooLong = new ApiError(400, "context_length_exceeded", "Too long.");
  expect((await play([[shell("a")], tooLong, "done"])).ending).toBe("stop");
  expect((await play([[shell("a")], tooLong, tooLong, "done"])).ending).toBe(tooLong);
});

test("after an abort, no further call is even authorized", async () => {
  const controller = new AbortController();
  const decided = [];
  const decide = (command) => {
    decided.push(command);
    controller.abort(errors.cancelled());
  };
  const { ending } = await play([[shell("a"), shell("b")]], { decide, signal: controller.signal });
  expect([ending.code, decided]).toEqual(["cancelled", ["a"]]);
});
