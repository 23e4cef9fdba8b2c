import { randomInt } from "node:crypto";
import * as z from "zod";
import {
  type AssistantMessage,
  type FinishReason,
  type Message,
  type Model,
  type ToolCall,
  type ToolDefinition,
  textContent,
} from "../../models/model.js";
import type { ModelRouter } from "../../models/router.js";
import { PARSER_FIX } from "../../models/upstream-errors.js";
import { parseJson } from "../../util/json.js";
import type { Finding } from "./check.js";

const SHELL: ToolDefinition = {
  name: "shell",
  isShell: true,
  description: "Runs shell commands in a Linux container and returns their output.",
  parameters: {
    type: "object",
    properties: {
      commands: { type: "array", items: { type: "string" }, description: "Shell commands, run in order." },
    },
    required: ["commands"],
  },
};
const shellArguments = z.object({ commands: z.array(z.string()).min(1) });

const QUESTION = "Use the shell tool to run `cat /mnt/data/number.txt`, then tell me the number in that file.";
const MAX_STEPS = 4;
/**
 * The check stops a model after this many characters. It sets no token limit, which vLLM refuses if the window cannot
 * hold it.
 */
const MAX_CHARACTERS = 20_000;
/** An agent's instructions and tools take up to 10,000 tokens, and one command's output several thousand. */
const MIN_AGENT_WINDOW = 16_384;
const RAISE_WINDOW = "Raise it on the model server (Ollama: OLLAMA_CONTEXT_LENGTH=32768; llama.cpp: -c 32768)";

/** `configured` is the setting context_window. */
export async function checkContextWindow(models: ModelRouter, name: string, configured?: number): Promise<Finding> {
  const served = await models.contextWindow(name);
  const window = configured ?? served;
  if (!window) return { warning: `the server does not say how many tokens ${name} can hold. Set context_window` };
  if (served && served < window)
    return {
      warning: `context_window is ${window}, but the server gives ${name} only ${served} tokens. ${RAISE_WINDOW}`,
    };
  return window < MIN_AGENT_WINDOW
    ? { warning: `${window} tokens are too few for an agent, which needs ${MIN_AGENT_WINDOW} or more. ${RAISE_WINDOW}` }
    : `${window} tokens`;
}

/** Has the model call a tool and report its result. No command runs: the result is a number that it cannot guess. */
export async function checkModel(models: ModelRouter, name: string): Promise<string> {
  const model = models.resolve(name);
  const number = String(randomInt(100, 1000));
  const messages: Message[] = [{ role: "user", content: textContent(QUESTION) }];

  for (let steps = 0; steps < MAX_STEPS; steps++) {
    const { message, reason } = await ask(model, messages);
    if (message.calls.length > 0) {
      messages.push(message, ...message.calls.map((call) => answer(name, call, number)));
    } else if (steps === 0) throw new Error(whyNoCall(name, message.text, reason));
    else if (message.text.includes(number)) return `${name} called the tool and reported its result`;
    else {
      throw new Error(
        `'${name}' called the tool, but its answer ignores the result: ${excerpt(message.text)}. Check that its chat template shows tool results, or choose a stronger model.`,
      );
    }
  }
  throw new Error(
    `'${name}' calls the tool again and again, and never answers. Check that its chat template shows tool results, or choose a stronger model.`,
  );
}

async function ask(model: Model, messages: Message[]): Promise<{ message: AssistantMessage; reason: FinishReason }> {
  const message: AssistantMessage = { role: "assistant", text: "", reasoning: [], calls: [] };
  const request = { messages, tools: [SHELL], toolChoice: "auto" as const };
  let reason: FinishReason = "stop";
  let thought = "";
  for await (const event of model.step(request, new AbortController().signal)) {
    if (event.type === "text") message.text += event.delta;
    else if (event.type === "reasoning") thought += event.delta;
    else if (event.type === "call") message.calls.push(event.call);
    else if (event.type === "finish") reason = event.reason;
    else if (event.type === "reasoning.end") {
      message.reasoning.push({ text: thought, carry: event.carry });
      thought = "";
    }
    if (message.text.length + thought.length > MAX_CHARACTERS) return { message, reason: "length" };
  }
  return { message, reason };
}

function answer(name: string, call: ToolCall, number: string): Message {
  if (call.name !== SHELL.name || !shellArguments.safeParse(parseJson(call.arguments)).success) {
    throw new Error(
      `'${name}' made a call that cannot be run: ${excerpt(`${call.name} ${call.arguments}`)}. Check the server's tool-call parser, or choose a stronger model.`,
    );
  }
  return {
    role: "tool",
    callId: call.id,
    content: textContent(`exit_code: 0\nstdout:\n${number}\n`),
    shellOutput: [{ stdout: `${number}\n`, stderr: "", outcome: { type: "exit", exit_code: 0 } }],
  };
}

function whyNoCall(name: string, text: string, reason: FinishReason): string {
  if (reason === "content_filter")
    return `The content filter of '${name}' stopped its answer. Check the filter's settings.`;
  if (reason === "length")
    return `'${name}' went on and on without calling the tool. Give it a larger context, or choose another model.`;
  return `'${name}' answered without calling the tool: ${excerpt(text)}. ${PARSER_FIX}, or choose a model that supports tool calls.`;
}

const excerpt = (text: string): string => JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
