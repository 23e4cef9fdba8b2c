import { isObject, parseJson } from "../util/json.js";
import { memoize } from "../util/memoize.js";
import type { ToolCall } from "./model.js";

/** Some servers send arguments as an object, and some send nothing for a call that has none. */
export const argumentsText = (value: unknown): string =>
  typeof value === "string" ? value : value === undefined || value === null ? "" : JSON.stringify(value);

/** Servers parse the calls in the history, so one broken call would fail every step that follows it. */
export const replayableArguments = memoize(({ arguments: text }: ToolCall): string =>
  isObject(parseJson(text)) ? text : JSON.stringify({ malformed_arguments: text }),
);
