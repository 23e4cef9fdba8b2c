import { afterAll } from "vitest";
import {
  type AssistantMessage,
  type Message,
  type Model,
  type ModelEvent,
  type ModelRequest,
  textContent,
} from "../../src/models/model.js";
import { ModelRouter } from "../../src/models/router.js";
import type { ApiError } from "../../src/protocol/errors.js";
import { settingsSchema } from "../../src/settings/schema.js";
import { startScriptedUpstream } from "./scripted-upstream.js";

export const SHELL = {
  name: "shell",
  isShell: true,
  parameters: { type: "object", properties: { commands: { type: "array", items: { type: "string" } } } },
};

export const user = (text: string): Message => ({ role: "user", content: textContent(text) });
export const system = (text: string): Message => ({ role: "system", content: textContent(text) });

export const routerWith = (settings: object, env = {}) =>
  new ModelRouter(settingsSchema.parse({ upstream_retries: 0, ...settings }), env);

/** A scripted upstream that lasts as long as the test file. */
export async function upstreamForFile() {
  const upstream = await startScriptedUpstream();
  afterAll(() => upstream.close());
  return upstream;
}

export const requestWith = (fields: Partial<ModelRequest> = {}): ModelRequest => ({
  messages: [user("hello")],
  tools: [SHELL],
  toolChoice: "auto",
  ...fields,
});

/** Runs one step, and folds its events into the message that the turn loop would keep. */
export async function step(model: Model, fields: Partial<ModelRequest> = {}, signal = new AbortController().signal) {
  const events: ModelEvent[] = [];
  const message: AssistantMessage = { role: "assistant", text: "", reasoning: [], calls: [] };
  let thought = "";
  for await (const event of model.step(requestWith(fields), signal)) {
    events.push(event);
    if (event.type === "text") message.text += event.delta;
    if (event.type === "call") message.calls.push(event.call);
    if (event.type === "reasoning") thought += event.delta;
    if (event.type === "reasoning.end") {
      message.reasoning.push({ text: thought, carry: event.carry });
      thought = "";
    }
  }
  const finish = events.at(-1);
  if (finish?.type !== "finish") throw new Error("The step did not end with a finish event.");
  return { ...message, events, reason: finish.reason, usage: finish.usage };
}

export const repairsOf = ({ events }) => events.flatMap((event) => (event.type === "repair" ? event.repair : []));

/** A model with no server, whose answer is these pieces of text. */
export const modelThatWrites = (pieces: string[]): Model => ({
  async *step() {
    for (const delta of pieces) yield { type: "text", delta };
    yield { type: "finish", reason: "stop", usage: { input: 1, cachedInput: 0, output: 1, reasoning: 0 } };
  },
});

/** The conversation after each call of a step has been answered, as it comes back from the store. */
export function answered({ text, reasoning, calls }: AssistantMessage, result = {}): Message[] {
  const results = calls.map((call) => ({ role: "tool", callId: call.id, content: textContent("done"), ...result }));
  return JSON.parse(JSON.stringify([user("hello"), { role: "assistant", text, reasoning, calls }, ...results]));
}

export const failureOf = (running: Promise<unknown>): Promise<ApiError> =>
  running.then(
    () => Promise.reject(new Error("It was expected to fail.")),
    (error) => error,
  );
