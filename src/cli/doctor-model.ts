import { randomInt } from "node:crypto";
import { z } from "zod";
import {
  type AssistantMessage,
  type FinishReason,
  type Message,
  type Model,
  type ToolCall,
  type ToolDefinition,
  textContent,
} from "../models/model.js";
import type { ModelRouter } from "../models/router.js";
import { parseJson } from "../util/json.js";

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
const shellArguments = z.object({ commands: z.union([z.string().min(1), z.array(z.string()).min(1)]) });

const QUESTION = "Use the shell tool to run `cat /mnt/data/number.txt`, then tell me the number in that file.";
const MAX_STEPS = 4;
/**
 * The check stops a model after this many characters. It sets no token limit, which vLLM refuses if the window cannot
 * hold it.
 */
const MAX_CHARACTERS = 20_000;
const SMALL_WINDOW = 8192;
const CALL_AS_TEXT = /<tool_call|<function|\[TOOL_CALLS\]|<\|python_tag\|>|"commands"\s*:/;
const PARSER_FIX =
  "Give vLLM --enable-auto-tool-choice and this model's --tool-call-parser, or llama-server --jinja and a chat template with tools";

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
    else if (message.text.includes(number)) return success(name, await models.contextWindow(name));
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
    else {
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
  if (CALL_AS_TEXT.test(text))
    return `'${name}' wrote a tool call that its server took for text: ${excerpt(text)}. ${PARSER_FIX}.`;
  if (reason === "content_filter")
    return `The content filter of '${name}' stopped its answer. Check the filter's settings.`;
  if (reason === "length")
    return `'${name}' went on and on without calling the tool. Give it a larger context, or choose another model.`;
  return `'${name}' answered without calling the tool: ${excerpt(text)}. ${PARSER_FIX}, or choose a model that supports tool calls.`;
}

function success(name: string, window: number | undefined): string {
  const line = `${name} called the tool and reported its result`;
  if (!window) return line;
  const advice =
    window < SMALL_WINDOW ? ", which command output soon fills: raise it (for Ollama, OLLAMA_CONTEXT_LENGTH)" : "";
  return `${line}; its context window is ${window} tokens${advice}`;
}

const excerpt = (text: string): string => JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
