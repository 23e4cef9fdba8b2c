import { randomUUID } from "node:crypto";

/** One reply of the scripted model. */
export interface Step {
  text?: string;
  reasoning?: string;
  /** A string of arguments is sent as it is, so it can be malformed. */
  calls?: { name: string; arguments: object | string; id?: string }[];
  finish?: "stop" | "tool_calls" | "length" | "content_filter";
  /** 10 in and 5 out if absent; null sends none. */
  usage?: { input: number; output: number } | null;
  /** A wait before the reply begins. */
  delayMs?: number;
  /** Makes each chunk arrive by itself. */
  chunkGapMs?: number;
  /** Sends the step's text, reasoning or chunks, if it has any, and then nothing until the caller hangs up. */
  hang?: true;
  /** Like `hang`, but breaks the connection. */
  drop?: true;
  /** A reply with any status. A body that is not a string is sent as JSON. */
  error?: { status: number; body: unknown; headers?: Record<string, string> };
  /** The whole stream, for quirks: an object is one `data:` event, and a string is written as it is. */
  chunks?: (object | string)[];
  /** Sends `chunk` again and again until the caller hangs up. Without `everyMs`, as fast as the caller reads. */
  endless?: { chunk: object | string; everyMs?: number; status?: number; type?: string };
}

export const shellStep = (...commands: string[]): Step => ({ calls: [{ name: "shell", arguments: { commands } }] });

export const DONE = "data: [DONE]\n\n";

export const chatChunk = (delta: object, finish: string | null = null) => ({
  id: "chatcmpl-scripted",
  object: "chat.completion.chunk",
  choices: [{ index: 0, delta, finish_reason: finish }],
});

/** Text arrives in two pieces, so that whoever reads it has to join them. */
function halves(text = ""): string[] {
  const characters = [...text];
  const middle = Math.ceil(characters.length / 2);
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")].filter(Boolean);
}

const uniqueId = (prefix: string) => `${prefix}_${randomUUID().slice(0, 8)}`;
const isUnfinished = (step: Step) => step.hang || step.drop;
const usageOf = ({ usage = { input: 10, output: 5 } }: Step) => usage;
const finishOf = (step: Step) => step.finish ?? (step.calls?.length ? "tool_calls" : "stop");
const callsOf = ({ calls = [] }: Step) =>
  calls.map((call) => ({
    id: call.id ?? uniqueId("upstream"),
    name: call.name,
    text: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments),
  }));

function chatUsage(step: Step) {
  const usage = usageOf(step);
  return (
    usage && { prompt_tokens: usage.input, completion_tokens: usage.output, total_tokens: usage.input + usage.output }
  );
}

export function chatStream(step: Step): (object | string)[] {
  const pieces = [
    ...halves(step.reasoning).map((reasoning_content) => chatChunk({ reasoning_content })),
    ...halves(step.text).map((content) => chatChunk({ content })),
    ...callsOf(step).flatMap(({ id, name, text }, index) => [
      chatChunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] }),
      ...halves(text).map((piece) => chatChunk({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
  ];
  if (isUnfinished(step)) return pieces;
  const usage = chatUsage(step);
  const ending = [chatChunk({}, finishOf(step)), ...(usage ? [{ ...chatChunk({}), choices: [], usage }] : []), DONE];
  return [chatChunk({ role: "assistant", content: "" }), ...pieces, ...ending];
}

export function chatCompletion(step: Step, model: string) {
  const calls = callsOf(step).map(({ id, name, text }) => ({
    id,
    type: "function",
    function: { name, arguments: text },
  }));
  const message = { role: "assistant", content: step.text ?? null, tool_calls: calls.length ? calls : undefined };
  const choices = [{ index: 0, message, finish_reason: finishOf(step) }];
  return { id: "chatcmpl-scripted", object: "chat.completion", model, choices, usage: chatUsage(step) };
}

/** With `nativeShell`, a call of `shell` is a `shell_call` item. */
export function responsesStream(step: Step, nativeShell: boolean): object[] {
  const events: object[] = [];
  const output: object[] = [];
  const addItem = (item: object, deltaType = "", text = "") => {
    const output_index = output.push(item) - 1;
    events.push({ type: "response.output_item.added", output_index, item });
    events.push(...halves(text).map((delta) => ({ type: `response.${deltaType}.delta`, output_index, delta })));
    if (!isUnfinished(step)) events.push({ type: "response.output_item.done", output_index, item });
  };
  const reason = { length: "max_output_tokens", content_filter: "content_filter" }[step.finish as string];

  if (step.reasoning) {
    const summary = [{ type: "summary_text", text: step.reasoning }];
    const item = { type: "reasoning", id: uniqueId("rs"), summary, encrypted_content: uniqueId("sealed") };
    addItem(item, "reasoning_summary_text", step.reasoning);
  }
  if (step.text) {
    const content = [{ type: "output_text", text: step.text, annotations: [] }];
    addItem({ type: "message", id: uniqueId("msg"), role: "assistant", content }, "output_text", step.text);
  }
  for (const [index, { id, name, text }] of callsOf(step).entries()) {
    const call = { call_id: id, status: reason && index + 1 === step.calls?.length ? "incomplete" : "completed" };
    const isNative = nativeShell && name === "shell";
    if (isNative) addItem({ type: "shell_call", id: uniqueId("sh"), ...call, action: JSON.parse(text) });
    else addItem({ type: "function_call", id: uniqueId("fc"), ...call, name, arguments: text });
  }
  if (isUnfinished(step)) return events;

  const tokens = usageOf(step);
  const status = reason ? "incomplete" : "completed";
  const usage = tokens && { input_tokens: tokens.input, output_tokens: tokens.output };
  return [
    { type: "response.created", response: { status: "in_progress", output: [] } },
    ...events,
    { type: `response.${status}`, response: { status, incomplete_details: reason ? { reason } : null, output, usage } },
  ];
}
