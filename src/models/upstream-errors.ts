import { ApiError, errors } from "../protocol/errors.js";

/** How messages name an upstream and its settings. It holds no secret. */
export interface UpstreamLabel {
  /** Without credentials or query. */
  url: string;
  urlSetting: string;
  keySetting: string;
  apiSetting: string;
  /** Set if the upstream is reached through a proxy. */
  proxySetting?: string | undefined;
}

export class UpstreamError extends ApiError {
  /** Whether the same request may succeed later. */
  transient = false;
  /** Set if the server is down or too busy, and the failure has nothing to do with this request. */
  isOutage = false;
  waitMs: number | undefined;
  /** The upstream's own words, with secrets removed. */
  upstreamMessage = "";
  /** Set if the cause is none of those that are known here. A changed request may then succeed. */
  isUnexplained = false;
}

export const transient = (error: UpstreamError) => Object.assign(error, { transient: true });
export const outage = (error: UpstreamError) => Object.assign(error, { transient: true, isOutage: true });
export const unexplained = (error: UpstreamError) => Object.assign(error, { isUnexplained: true });
export const server = ({ url, proxySetting }: UpstreamLabel) =>
  `The model server at ${url}${proxySetting ? ", or its proxy," : ""}`;
export const urlFix = ({ url, urlSetting }: UpstreamLabel) =>
  /\/v1$/.test(url)
    ? `Check ${urlSetting}.`
    : `Check ${urlSetting}, which usually ends in /v1: ${url.replace(/\/v1\/.*$/, "")}/v1.`;

export const PARSER_FIX =
  "Give vLLM --enable-auto-tool-choice and this model's --tool-call-parser, or llama-server --jinja and a chat template with tools";

export const upstreamErrors = {
  noUpstream: (model: string) =>
    new ApiError(
      400,
      "model_not_found",
      `No model server is set for the model '${model}'. Set SHELLYARD_UPSTREAM_URL (for Ollama, http://127.0.0.1:11434/v1), or route the name under 'upstreams' in shellyard.yaml. The built-in model 'literal' needs no server.`,
      "model",
    ),
  literalHasNoServer: () =>
    new ApiError(400, "model_not_found", "The model 'literal' answers only on /v1/responses.", "model"),
  loop: () =>
    new ApiError(
      508,
      "upstream_is_shellyard",
      "The upstream URL leads back to Shellyard itself. Set SHELLYARD_UPSTREAM_URL, or the url under 'upstreams', to your model server.",
    ),
  unreachable: (label: UpstreamLabel, reason: string) =>
    outage(
      new UpstreamError(
        502,
        "upstream_unreachable",
        `${server(label)} does not answer (${reason}). Start it, or correct ${[label.urlSetting, label.proxySetting].filter(Boolean).join(" or ")}.`,
      ),
    ),
  silent: (label: UpstreamLabel, limitMs: number) =>
    transient(
      new UpstreamError(
        504,
        "upstream_timeout",
        `${server(label)} sent nothing of an answer for ${limitMs} ms. If it is only slow, raise the setting upstream_timeout_ms.`,
      ),
    ),
  tooSlow: (label: UpstreamLabel, limitMs: number) =>
    new UpstreamError(
      504,
      "upstream_timeout",
      `${server(label)} had not finished its answer after ${limitMs} ms. Set max_output_tokens, or raise the setting upstream_step_timeout_ms.`,
    ),

  tooLarge: (label: UpstreamLabel, limit: string) =>
    new UpstreamError(
      502,
      "upstream_too_large",
      `${server(label)} sent more than ${limit} for one answer, the limit that the setting max_reply_size controls. If the model repeats itself, set max_output_tokens.`,
    ),

  cutOff: (label: UpstreamLabel) =>
    transient(
      new UpstreamError(
        502,
        "upstream_cut_off",
        `${server(label)} stopped in the middle of its answer. Its log may say why.`,
      ),
    ),
  callNotParsed: (label: UpstreamLabel, attempts: number) =>
    new UpstreamError(
      502,
      "tool_call_not_parsed",
      `${server(label)} delivered no tool call, although the model tried to make one ${attempts} times, so nothing was run. ${PARSER_FIX}. With Ollama or LM Studio, choose a model that is marked for tools.`,
    ),
  unreadable: (label: UpstreamLabel, what: string) =>
    new UpstreamError(
      502,
      "upstream_unreadable",
      `${server(label)} sent ${what}, where an answer of OpenAI's API was expected. ${urlFix(label)}`,
    ),
  redirected: (label: UpstreamLabel, target: string) =>
    new UpstreamError(
      502,
      "upstream_not_found",
      `${server(label)} redirects to ${target}, and Shellyard follows no redirect with a key. Correct ${label.urlSetting}.`,
    ),
};

/** An aborted call throws the reason that its caller gave, where that is fit for a client. */
export const abortError = (signal: AbortSignal): ApiError =>
  signal.reason instanceof ApiError ? signal.reason : errors.cancelled();
