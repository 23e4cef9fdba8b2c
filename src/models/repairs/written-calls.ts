import { type ModelRequest, textOf } from "../model.js";
import { announcesAction, announcesExample, callsItAnExample, lastSentence } from "./intent.js";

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

/** What follows the markup of a call, and not a mention of it in a sentence. */
const PAYLOAD = /^(?:\s*(?:[{[]|```|<(?!\/))|\n?\w[\w.:-]*(?:\s*[\n<{([]|$))/;
const ASKS_FOR_JSON = /\b(?:as|in|with|only|return|output|valid|a) JSON\b/i;

/** After a `possible` call, the model is asked only once, since an ordinary answer can look the same. */
export type Certainty = "certain" | "possible";

/** A model's own markup and JSON that names a tool are rare outside a call. The other forms are common in code. */
type Form = "markup" | "named" | "other";

/** Finds tool calls that a model has written as text. They are only ever recognized, and never run. */
export class WrittenCalls {
  private readonly start: RegExp;
  private readonly names: string[];

  constructor({ tools, messages, expectsJson }: ModelRequest) {
    this.names = tools.slice(0, MAX_NAMES).map(({ name }) => name);
    const escaped = this.names.map((each) => each.replace(/\W/g, "\\$&")).join("|");
    const name = `(?:functions\\.)?(?:${escaped})`;
    const nameKey = key("name|tool|tool_name|function|action");
    const named = [
      `${nameKey}["']${name}["']${SPACE},${SPACE}(?:${ARGUMENTS_KEY}|${key("commands?")})`,
      `${ARGUMENTS_KEY}\\{[^\\n]{0,80}\\}${SPACE},${SPACE}${nameKey}["']${name}["']`,
      `${key("function|function_call|tool_call")}\\{${SPACE}${key("name")}["']${name}["']`,
    ];
    const task = messages.findLast(({ role }) => role === "user");
    const wantsJson = expectsJson || (task?.role === "user" && ASKS_FOR_JSON.test(textOf(task.content)));
    const lookAlikes = [
      `${key("name")}"[\\w.-]{1,64}"${SPACE},${SPACE}${key("arguments|parameters")}\\{(?!${SPACE}"type")`,
      `${key(escaped)}\\{`,
      ...(tools.some(({ isShell }) => isShell) ? [`${key("commands?|cmd")}[["]`] : []),
    ];
    const unnamed = [
      `${key("function|function_call|tool_call")}\\{${SPACE}${key("name|arguments")}`,
      `${key("tool_calls")}\\[${SPACE}\\{`,
      // An answer that was asked for as JSON may well have these forms.
      ...(wantsJson ? [] : lookAlikes),
    ];
    const preamble = `(?:${key("id|type|index")}[^,{}]{1,50},${SPACE}){0,3}`;
    const json = `(?:\\[${SPACE})?\\{${SPACE}${preamble}(?:(?<named>${named.join("|")})|${unnamed.join("|")})`;
    const code = `(?<![\\w.])\\[?${name}(?:\\(${SPACE}(?:\\w{1,40}${SPACE}=|[{[])| ?\\{${SPACE}["'])|<${name}>(?=${SPACE}[{<])`;
    const fence = `(?:\`\`\`\\w{0,12}${SPACE})?`;
    const action = `Action: ${name}\\s{1,9}Action Input:`;
    this.start = new RegExp(`${fence}(?:(?<markup>${MARKUP}|${action})|${json}|${code})`, "gi");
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

  /** Looks through a whole text for a call that the model meant to make, and does not only quote. */
  findMeant(text: string): Certainty | undefined {
    if (callsItAnExample(text)) return undefined;
    let found: Certainty | undefined;
    let quotes = 0;
    let previousEnd = -Infinity;
    for (const { 0: start, index, groups } of text.matchAll(this.start)) {
      // What follows a start so closely is a part of the same call.
      const isInner = index - previousEnd < 3;
      previousEnd = index + start.length;
      const isMention = groups?.markup && /[>\]]$/.test(start) && !hasPayload(text, index, previousEnd);
      if (isInner || isMention) continue;
      const form = groups?.markup ? "markup" : groups?.named ? "named" : "other";
      found = judge(text.slice(0, index), text.slice(index), form) ?? found;
      if (found === "certain" || ++quotes === MAX_QUOTES) break;
    }
    return found;
  }
}

/** A tag that is alone on the last line is a call that was cut short. */
function hasPayload(text: string, start: number, end: number): boolean {
  const after = text.slice(end, end + MAX_START_LENGTH);
  return after.trim() ? PAYLOAD.test(after) : start === 0 || text[start - 1] === "\n";
}

/** `rest` begins with the call. */
function judge(lead: string, rest: string, form: Form): Certainty | undefined {
  const line = lead.slice(lead.lastIndexOf("\n") + 1);
  const sentence = lastSentence(lead);
  const isQuoted = /^\s*>|["'`]$/.test(line) || line.split("`").length % 2 === 0 || lead.split("```").length % 2 === 0;
  if (isQuoted || announcesExample(sentence) || isPartOfSentence(rest)) return undefined;

  if (form === "markup" || lead.trim() === "") return "certain";
  if (form === "named") return line.trim() === "" || announcesAction(lead.slice(-400)) ? "certain" : undefined;
  return announcesAction(sentence) ? "possible" : undefined;
}

/** Whether words follow the call on its own line. */
function isPartOfSentence(rest: string): boolean {
  const [line = ""] = rest.split("\n", 1);
  return /[}\])>][,.]? +\p{L}[^"{}<>]*$/u.test(line.slice(-300));
}
