import { ApiError } from "../protocol/errors.js";
import type { CommandOutput } from "../protocol/exec.js";
import { newId } from "../protocol/ids.js";
import { type Model, type ModelRequest, type ToolCall, type ToolMessage, textOf } from "./model.js";

export const LITERAL = "literal";

/** No language model: it runs the last user message, and answers with the output. It uses no tokens. */
export const literalModel: Model = {
  async *step(request) {
    const start = request.messages.findLastIndex((message) => message.role === "user");
    const [prompt, ...later] = start < 0 ? [] : request.messages.slice(start);
    const results = later.filter((message) => message.role === "tool");
    if (results.length > 0) yield { type: "text", delta: results.map(describeResult).join("") || "(no output)" };
    else yield { type: "call", call: callFor(prompt?.role === "user" ? textOf(prompt.content) : "", request) };
    yield { type: "finish", reason: "stop", usage: { input: 0, cachedInput: 0, output: 0, reasoning: 0 } };
  },
};

const refusal = (param: string, reason: string) =>
  new ApiError(
    400,
    "invalid_value",
    `The model 'literal' is no language model: it only runs the last user message as commands. ${reason}`,
    param,
  );

function callFor(text: string, { tools, toolChoice }: ModelRequest): ToolCall {
  const runners = [...tools.filter((tool) => tool.isShell), ...tools.filter((tool) => tool.name === "python")];
  if (runners.length === 0) {
    throw refusal(
      "tools",
      "Add the tool {type: 'shell', environment: {type: 'container_auto'}}, or use another model.",
    );
  }
  const tool = runners.find(({ name }) => (typeof toolChoice === "object" ? toolChoice.name === name : true));
  if (!tool || toolChoice === "none") throw refusal("tool_choice", "'tool_choice' must let it call the shell.");

  const blocks = fencedBlocks(text);
  const commands = (blocks.length > 0 ? blocks : [text.trim()]).filter((command) => command.trim());
  if (commands.length === 0) throw refusal("input", "There is no user message with text to run.");
  const input = tool.isShell ? { commands } : { code: commands.join("\n") };
  return { id: newId("call"), name: tool.name, arguments: JSON.stringify(input) };
}

/** As in Markdown: a block loses its fence's indent, and ends at a fence at least as long, or with the text. */
function fencedBlocks(text: string): string[] {
  const blocks: string[][] = [];
  let open: { indent: number; fence: string; lines: string[] } | undefined;
  for (const line of text.split(/\r?\n/)) {
    if (!open) {
      const [, indent = "", fence] = /^( *)(```+|~~~+)/.exec(line) ?? [];
      if (!fence || (fence.startsWith("`") && line.includes("`", indent.length + fence.length))) continue;
      open = { indent: indent.length, fence, lines: [] };
      blocks.push(open.lines);
    } else if (/^(`+|~+)$/.test(line.trim()) && line.trim().startsWith(open.fence)) open = undefined;
    else open.lines.push(line.replace(/^ +/, (spaces) => spaces.slice(open?.indent)));
  }
  return blocks.map((lines) => lines.join("\n"));
}

const describeResult = ({ shellOutput, content }: ToolMessage): string =>
  shellOutput ? asLines(shellOutput.flatMap(describeOutput)) : textOf(content);

function describeOutput({ stdout, stderr, outcome }: CommandOutput): string[] {
  if (outcome.type === "timeout") return [stdout, stderr, "[timed out]"];
  return [stdout, stderr, outcome.exit_code === 0 ? "" : `[exit code ${outcome.exit_code}]`];
}

/** Each piece starts on a line of its own, and is otherwise left as it is. */
const asLines = (pieces: string[]): string =>
  pieces
    .filter(Boolean)
    .map((piece, index, all) => (index === all.length - 1 || piece.endsWith("\n") ? piece : `${piece}\n`))
    .join("");
