import type { ModelRequest } from "../model.js";

/** The start of a call is never longer than this. */
export const MAX_START_LENGTH = 160;
const MAX_QUOTES = 20;
const MAX_NAMES = 200;

/** What the chat templates of open models begin a call with. */
const MARKUP = [
  // Hermes, Qwen, GLM, Gemma, Granite, Kimi, MiniMax and DeepSeek.
  /<[|｜]?(?:DSML[|｜]|\w{1,12}:)?(?:tool|function)[_▁-]?(?:calls?|use|code)\b[^<>\n]{0,30}>/,
  /<[|｜]tool[_▁]calls?[_▁][^<>\n]{0,30}>|<start_function_call>|<tools>(?=\s{0,9}[{[])|\[TOOL_(?:CALLS|REQUEST)\]/,
  // Qwen Coder, Llama and Claude.
  /<function(?:=|\s{1,9}name=|>(?=\s{0,9}[{<]))|<\|python_tag\|>|<[|｜\w:]{0,12}invoke name=|```tool_(?:code|call)/,
  // gpt-oss.
  /(?:<\|start\|>)?(?:assistant ?)?(?:<\|channel\|>)?(?:commentary|analysis)? ?to=functions\./,
]
  .map(({ source }) => source)
  .join("|");

const SPACE = String.raw`\s{0,16}`;
const key = (names: string) => `["']?(?:${names})["']?${SPACE}:${SPACE}`;
const ARGUMENTS_KEY = key("arguments|parameters|args|input|action_input|tool_input");

const INTENT =
  /\b(?:I['’]ll|I will|I['’]m going to|I am going to|I (?:need|have|should|must)|let me|let['’]s|we need|running|calling|executing)\b/i;
const EXAMPLE =
  /\bexample|e\.g\.|for instance|looks? like|like (?:this|so)|would (?:be|look|send|call|write|use)|you (?:can|could|would|should)|such as|\bshow you|\b(?:says?|said|contains?|reads|is|was|syntax|format):?$/i;

/** Finds tool calls that a model has written as text. They are only ever recognized, and never run. */
export class WrittenCalls {
  private readonly start: RegExp;
  private readonly names: string[];

  constructor({ tools, expectsJson }: ModelRequest) {
    this.names = tools.slice(0, MAX_NAMES).map(({ name }) => name);
    const name = `(?:functions\\.)?(?:${this.names.map((each) => each.replace(/\W/g, "\\$&")).join("|")})`;
    const nameKey = key("name|tool|tool_name|function|action");
    const preamble = `(?:${key("id|type|index")}[^,{}]{1,50},${SPACE}){0,3}`;
    const objects = [
      `${nameKey}["']${name}["']${SPACE},${SPACE}(?:${ARGUMENTS_KEY}|${key("commands?")})`,
      `${key("function|function_call|tool_call")}\\{${SPACE}${key("name|arguments")}`,
      `${key("tool_calls")}\\[${SPACE}\\{`,
      `${ARGUMENTS_KEY}\\{[^\\n]{0,80}\\}${SPACE},${SPACE}${nameKey}["']${name}["']`,
      // An answer that was asked for as JSON may well have these forms.
      ...(expectsJson ? [] : [`${key("name")}"[\\w.-]{1,64}"${SPACE},${SPACE}${key("arguments")}\\{`]),
      ...(expectsJson || !tools.some(({ isShell }) => isShell) ? [] : [`${key("commands")}[["]`]),
    ];
    const json = `(?:\\[${SPACE})?\\{${SPACE}${preamble}(?:${objects.join("|")})`;
    const code = `(?<![\\w.])\\[?${name}(?:\\(${SPACE}(?:\\w{1,40}${SPACE}=|\\{)| ?\\{${SPACE}["'])|Action: ${name}\\s{1,9}Action Input:`;
    const fence = `(?:\`\`\`\\w{0,12}${SPACE})?`;
    this.start = new RegExp(`${fence}(?:(?<markup>${MARKUP}|<${name}>(?=${SPACE}[{<]))|${json}|${code})`, "gi");
  }

  /** Returns where the first call, or quote of one, begins. That is -1 if there is none. */
  indexIn(text: string): number {
    return text.search(this.start);
  }

  /** Whether this first part of an answer could still become a call that begins with a word. */
  mayBegin(text: string): boolean {
    const word = text.trimStart().replace(/^functions\./, "");
    const starts = ["functions.", "Action: ", ...this.names.flatMap((name) => [`${name}(`, `${name} {`, `${name}{`])];
    return starts.some((start) => start.startsWith(word) || word.startsWith(start));
  }

  /** Whether a whole text holds a call that the model meant to make, and does not only quote. */
  isMeantIn(text: string): boolean {
    let quotes = 0;
    let previousEnd = -Infinity;
    for (const { 0: start, index, groups } of text.matchAll(this.start)) {
      // What follows a start so closely is a part of the same call.
      const isInner = index - previousEnd < 3;
      previousEnd = index + start.length;
      if (isInner) continue;
      if (isMeant(text.slice(0, index), text.slice(index), groups?.markup !== undefined)) return true;
      if (++quotes === MAX_QUOTES) break;
    }
    return false;
  }
}

/** `rest` begins with the call. A model's own markup is a call unless it is shown as an example, and JSON only if announced. */
function isMeant(lead: string, rest: string, isMarkup: boolean): boolean {
  const line = lead.slice(lead.lastIndexOf("\n") + 1);
  const sentence =
    lead
      .trimEnd()
      .slice(-200)
      .split(/[.!?]\s|\n/)
      .at(-1) ?? "";
  const isQuoted = /^\s*>|["'`]$/.test(line) || line.split("`").length % 2 === 0 || lead.split("```").length % 2 === 0;
  if (isQuoted || EXAMPLE.test(sentence)) return false;

  const callEnd = Math.max(...["}", "]", ">", ")", "```"].map((closer) => rest.lastIndexOf(closer) + closer.length));
  const after = rest.slice(callEnd);
  const isRawMarkup = isMarkup && !rest.startsWith("```");
  // A call that was cut short has no closer, and one with a made-up result after it ends its line.
  const isLast = after.trim() === "" || /^["',:{[\s]*$/.test(after) || (isRawMarkup && !after.startsWith(" "));
  if (!isLast)
    return (
      lead.trim() === "" && after.startsWith("\n") && !EXAMPLE.test(after.slice(0, 200)) && !rest.startsWith("```")
    );
  return lead.trim() === "" || isRawMarkup || INTENT.test(lead.slice(-400));
}
