import { warnings } from "../../protocol/warnings.js";
import type { ModelOptions, ModelRequest } from "../model.js";
import { type Correction, says, toolsDigest } from "./correction.js";

const MAX_CACHE_KEY_LENGTH = 64;
const LIMIT_NAME = /max_(completion_|output_)?tokens|in the completion|output tokens|max_new_tokens/i;
const LIMIT_TOO_HIGH = /too large|at most|valid range|less than|greater than|exceed|maximum|<=/i;
/** A limit that is too low for the model's thinking is still the client's limit. */
const LIMIT_TOO_LOW = /must be (greater|larger|more|at least)/i;

const OPTIONS = [
  "reasoningSummary",
  "reasoningEffort",
  "verbosity",
  "temperature",
  "topP",
  "frequencyPenalty",
  "presencePenalty",
  "parallelToolCalls",
] as const;

/** A server may refuse only one value, or a parameter only beside another or beside some tool. */
const combinationOf = (request: ModelRequest): string =>
  JSON.stringify([OPTIONS.map((option) => request[option]), toolsDigest(request.tools)]);

const leaveOut = (parameter: string, option: keyof ModelOptions, sign: RegExp): Correction => ({
  repair: "parameter_left_out",
  matchesError: says(sign),
  apply: (request) => ({ ...request, [option]: undefined }),
  lesson: (request) => (request[option] === undefined ? undefined : `${option} ${combinationOf(request)}`),
  warning: warnings.parameterLeftOut(parameter),
});

/** Offering only the tools that may be called is as near as a request can get without the parameter. */
function withoutToolChoice({ tools, toolChoice, ...request }: ModelRequest): ModelRequest {
  const isOffered = (name: string) =>
    typeof toolChoice === "object" ? name === toolChoice.name : toolChoice !== "none";
  return { ...request, tools: tools.filter(({ name }) => isOffered(name)), toolChoice: "auto" };
}

/** A request without one of these still gets an answer, which serves better than the refusal. */
export const PARAMETER_CORRECTIONS: Correction[] = [
  leaveOut("reasoning.summary", "reasoningSummary", /reasoning.summar/i),
  leaveOut(
    "reasoning.effort",
    "reasoningEffort",
    /reasoning.?(effort|value)|support (thinking|reasoning)|['"`]reasoning['"`]|think(ing)?.(value|level|budget|is not)/i,
  ),
  leaveOut("text.verbosity", "verbosity", /verbosity/i),
  leaveOut("temperature", "temperature", /temperature/i),
  leaveOut("top_p", "topP", /top_?p\b/i),
  leaveOut("frequency_penalty", "frequencyPenalty", /frequency_?penalty|penalty is not/i),
  leaveOut("presence_penalty", "presencePenalty", /presence_?penalty|penalty is not/i),
  leaveOut("parallel_tool_calls", "parallelToolCalls", /parallel.tool.calls/i),
  {
    repair: "parameter_left_out",
    matchesError: says(/tool_choice/),
    apply: withoutToolChoice,
    lesson: (request) =>
      request.toolChoice === "auto"
        ? undefined
        : `toolChoice ${JSON.stringify(request.toolChoice)} ${combinationOf(request)}`,
    warning: warnings.parameterLeftOut("tool_choice"),
  },
  // The server's own limit is then the lower one. Whether it is depends on the prompt, so nothing is learned.
  {
    ...leaveOut("max_output_tokens", "maxOutputTokens", LIMIT_NAME),
    matchesError: ({ status, upstreamMessage: words }) =>
      status === 400 && LIMIT_NAME.test(words) && LIMIT_TOO_HIGH.test(words) && !LIMIT_TOO_LOW.test(words),
    lesson: () => undefined,
  },
  // Some servers refuse an unknown field without naming it. This is the field that they are least likely to know.
  {
    ...leaveOut("prompt_cache_key", "promptCacheKey", /prompt_cache_key/),
    matchesError: ({ status, isUnexplained }) => status === 400 && isUnexplained,
    lesson: ({ promptCacheKey: key }) => key && `promptCacheKey ${key.length > MAX_CACHE_KEY_LENGTH}`,
  },
];
