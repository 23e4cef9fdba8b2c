import type { ErrorCode, RelayedCode } from "../protocol/error-codes.js";
import { relayedCode } from "../protocol/error-codes.js";
import type { UpstreamErrorBody } from "./error-body.js";
import {
  outage,
  server,
  transient,
  UpstreamError,
  type UpstreamLabel,
  unexplained,
  urlFix,
} from "./upstream-errors.js";

const RATE_LIMIT = /rate.?limit|too many requests|tokens per (min|day)|quota|throttl|resource.exhausted/i;
const OVERFLOW = [
  /context_(length|window)_exceeded|exceed_context_size|ContextWindowExceeded|max_prompt_tokens|prompt_too_long/i,
  /(exceed\w*|longer than|greater than|larger than|more than|overflow\w*|not fit in)\b.{0,60}\b(context|max_model_len|max_seq_len|n_ctx|(token|length) limit|max\w* (\w+ ){0,3}(tokens|length))/i,
  /maximum (context|model|prompt|input|sequence) length|(prompt|input|messages?|conversation|history) (length )?(is |are |was )?too (long|large)/i,
  /(context|token) (length|size|window|limit) (is only|of only|(has been |was |is )?(exceed|reached|full|too small))|context (overflow|is full)/i,
  /(input|prompt) (token count|tokens|length).{0,40}exceed|too many (input )?tokens|too large for model|reduce the length of the (messages|prompt|input)/i,
  /`inputs` (tokens \+|must have less)|range of input length|token count .{0,30}limit|上下文|输入.{0,6}(过长|超)/i,
  // llama.cpp inside LM Studio, vLLM when the prompt leaves no room for an answer, and GitHub's models.
  /n_keep.{0,20}>= n_ctx|max_tokens must be at least 1, got -|tokens_limit_reached|too large.{0,80}max size: \d+ tokens/i,
];
/** Groq answers a call that it cannot parse with a 400. Another try usually gives a sound one. */
const UNPARSED_CALL =
  /tool_use_failed|output_parse_failed|failed to call a function|(error parsing|failed to parse) tool call/i;
/** These are worded like an overflow: one field is too long, or a request in Go has timed out. */
const NO_OVERFLOW =
  /string_above_max_length|string too long|array too long|description\W{1,3}(is|exceeds|must|too)|(name|id)\W{1,3}exceeds|context (deadline|cancel)/i;
const UNKNOWN_MODEL =
  /model_?not_?found|DeploymentNotFound|\bmodels?\b.*(not found|not exist)|(unknown|invalid|not a valid|no such) model/i;
const TOOL_FIXES: [sign: RegExp, fix: string][] = [
  [
    /enable-auto-tool-choice|tool-call-parser/,
    "Start vLLM with --enable-auto-tool-choice and the --tool-call-parser of this model.",
  ],
  [/--jinja/, "Start llama-server with --jinja."],
  [
    /not support (tool(?![_ ]choice)|function)|support tool use|(tools?|(tool|function) (use|calling)) (is|are) not (supported|enabled)/i,
    "Choose a model that supports tool calls.",
  ],
];

/** Servers share no error codes, so the cause is read from the words. */
export function explain(label: UpstreamLabel, path: string, errorBody: UpstreamErrorBody): UpstreamError {
  const { status, code, message, param } = errorBody;
  const words = `${code ?? ""} ${message}`;
  const quote = message ? ` It said: ${message}` : "";
  const error = (ourStatus: number, ourCode: ErrorCode | RelayedCode, text: string, ourParam?: string) =>
    Object.assign(new UpstreamError(ourStatus, ourCode, `${server(label)} ${text}${quote}`, ourParam), {
      upstreamMessage: message,
    });

  if (code === "upstream_is_shellyard" || (status === 401 && message.includes("SHELLYARD_API_KEY"))) {
    const text = `${server(label)} is Shellyard itself. Set ${label.urlSetting} to your model server.`;
    return new UpstreamError(502, "upstream_is_shellyard", text);
  }
  if (status === 407 && label.proxySetting)
    return error(502, "upstream_unreachable", `wants a login. Put a user and password in ${label.proxySetting}.`);
  // Not a 401, which the client would blame on its own key. Not quoted, since servers echo a part of the key.
  if (status === 401 || /invalid_api_key|API key not valid|pass a valid API key/i.test(words)) {
    const text = `${server(label)} refused Shellyard's key for it. Set ${label.keySetting}. The key that you sent to Shellyard is fine.`;
    return new UpstreamError(502, "upstream_key_refused", text);
  }
  if (status === 402 || code === "insufficient_quota") {
    return error(429, "insufficient_quota", "says that the account's quota or credit is used up.");
  }
  // Before overflow, since a limit on tokens per minute is worded much like one.
  if (status === 429 || RATE_LIMIT.test(words)) {
    return outage(error(429, "rate_limit_exceeded", "is limiting the rate of requests. Retry later."));
  }
  if (UNPARSED_CALL.test(words))
    return transient(error(502, "tool_call_not_parsed", "could not parse the model's tool call."));
  if (OVERFLOW.some((sign) => sign.test(words)) && !NO_OVERFLOW.test(words)) {
    const text = "cannot fit the input in the model's context window. Shorten it, or give the model a larger context.";
    return error(400, "context_length_exceeded", text, "input");
  }
  const toolFix = TOOL_FIXES.find(([sign]) => sign.test(words))?.[1];
  if (toolFix) return error(400, "tools_not_supported", `cannot call tools. ${toolFix}`, "model");
  if (code === "content_filter")
    return error(400, "content_filter", "stopped the input with its content filter.", "input");
  if ((status ?? 400) < 500 && UNKNOWN_MODEL.test(words)) {
    return error(400, "model_not_found", "does not have this model. GET /v1/models lists those it has.", "model");
  }
  if (status === 403) return error(502, "upstream_key_refused", `denied access. Check ${label.keySetting}.`);
  // A gateway says 404 when none of a model's providers takes images.
  const isNotFound = status === 404 && !/\bimage input/i.test(words);
  if (isNotFound || status === 405 || /unexpected endpoint/i.test(words)) {
    const apiFix = path === "/responses" ? ` If it has only Chat Completions, set ${label.apiSetting} to chat.` : "";
    return error(502, "upstream_not_found", `has no route ${path}. ${urlFix(label)}${apiFix}`);
  }
  const isRefusal = status ? status < 500 && status !== 408 && status !== 409 : /^invalid/.test(code ?? "");
  if (isRefusal) return unexplained(error(400, relayedCode(code ?? "upstream_refused"), "refused the request.", param));
  const failure = unexplained(error(502, "upstream_error", status ? `failed with status ${status}.` : "failed."));
  // A gateway without its server, a server that is loading its model, or Anthropic's status for overload.
  return [502, 503, 504, 529].includes(status ?? 0) ? outage(failure) : transient(failure);
}
