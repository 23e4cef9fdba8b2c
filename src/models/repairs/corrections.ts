import { warnings } from "../../protocol/warnings.js";
import type { Message, ModelRequest } from "../model.js";
import { type Correction, says, toolsDigest } from "./correction.js";
import { inlineImages, toolImagesDigest, withoutPictures, withoutToolImages } from "./images.js";
import {
  alternateRoles,
  fillEmptyContent,
  splitParallelCalls,
  withoutSystemRole,
  withoutTextBesideCalls,
} from "./message-order.js";
import { PARAMETER_CORRECTIONS } from "./optional-parameters.js";
import { shortenDescriptions, simplifySchemas } from "./tool-limits.js";

const UNWANTED =
  /unsupported|not (a |be )?(support|allow|permit|enabled|expected|multi)|unknown|unrecogni[sz]ed|unexpected|extra[ _]|is included|additional prop/i;
const REPLAYED_REASONING = /reasoning_(content|details)|messages.{1,30}reasoning\b|reasoning\b.{1,60}messages[.[]/i;
const MUST_ALTERNATE = /must alternate|should alternate|alternat\w+ (user|roles?|between)/i;
const ROLE_ORDER =
  /unexpected role|expected last role|(last|first|final) (non-system )?message|no user query|assistant messages at the end|prefill|successive user or assistant|consecutive|function call turn comes|must (start|begin|end) with a user/i;

const onMessages =
  (change: (messages: Message[]) => Message[]) =>
  (request: ModelRequest): ModelRequest => ({ ...request, messages: change(request.messages) });

const anyOf =
  (...tests: Correction["matchesError"][]): Correction["matchesError"] =>
  (error) =>
    tests.some((test) => test(error));

/** They are tried, and applied, in this order. Servers share no error codes, so each is known by its words. */
export const CORRECTIONS: Correction[] = [
  // Ollama reads only `max_tokens`, and OpenAI's newer models refuse it.
  { repair: "max_completion_tokens", matchesError: says(/use .?max_completion_tokens/i) },
  { repair: "no_stream_options", matchesError: says(/stream_options/) },
  { repair: "no_encrypted_reasoning", matchesError: says(/encrypted.content.*not supported|\binclude\b['"`]/i) },
  { repair: "no_reasoning_replay", matchesError: says(REPLAYED_REASONING, UNWANTED) },
  { repair: "full_reasoning_replay", matchesError: says(/reasoning_content/i) },
  { repair: "placeholder_signatures", matchesError: says(/missing.{1,9}thought.?signature/i) },
  {
    repair: "inline_images",
    matchesError: says(/image|url/i, /base64|data ur[il]|(image|remote) URLs? (is|are) not/i),
    apply: inlineImages,
  },
  {
    repair: "no_tool_images",
    matchesError: anyOf(
      says(
        /image|multi-?modal|vision/i,
        new RegExp(`${UNWANTED.source}|only supported|missing data|that support`, "i"),
      ),
      // llama.cpp's Responses route takes only text as a result, and neither it nor Ollama takes a file.
      says(/output of tool call should be|unsupported content\[\]\.type|invalid message format/i),
    ),
    apply: onMessages(withoutToolImages),
    lesson: ({ messages }) => toolImagesDigest(messages),
    warning: warnings.toolImagesLeftOut(),
  },
  {
    repair: "alternating_roles",
    matchesError: anyOf(says(MUST_ALTERNATE), says(ROLE_ORDER)),
    apply: onMessages(alternateRoles),
  },
  {
    repair: "no_system_role",
    matchesError: anyOf(
      says(/system.{0,3}(role|message|prompt|instruction)|['"]system['"]|developer instruction/i, UNWANTED),
      says(/only user and assistant roles/i),
      says(MUST_ALTERNATE),
    ),
    apply: onMessages(withoutSystemRole),
  },
  {
    repair: "single_calls",
    matchesError: says(/(single|only one) tool.?calls?/i),
    apply: onMessages(splitParallelCalls),
  },
  {
    repair: "no_text_beside_calls",
    matchesError: says(/content/i, /tool.calls/i, /not both/i),
    apply: onMessages(withoutTextBesideCalls),
  },
  {
    repair: "no_empty_content",
    matchesError: says(
      /content|text|message/i,
      /non-?empty|(not|n't) be (empty|blank)|is (empty|blank)|empty (content|text|string)|at least 1 char|must have either/i,
    ),
    apply: onMessages(fillEmptyContent),
  },
  {
    repair: "no_null_content",
    matchesError: anyOf(says(/content/i, /string|\bnil\b|null|required|missing/i), says(/NoneType/)),
  },
  {
    repair: "short_call_ids",
    matchesError: says(/tool.?(call|use)s?(.{1,4})?.id/i, /length|long|alphanum|a-z|pattern/i),
  },
  { repair: "named_results", matchesError: says(/function.?response|tool/i, /\bname\b/i, /empty|required|missing/i) },
  {
    repair: "short_descriptions",
    matchesError: says(/description/i, /too long|length|characters/i),
    apply: shortenDescriptions,
  },
  {
    repair: "simple_schemas",
    matchesError: anyOf(
      says(/grammar|schema conversion|repetitions/i),
      says(/tools|function/i, /schema|parameters|strict/i, new RegExp(`${UNWANTED.source}|invalid`, "i")),
    ),
    apply: simplifySchemas,
    lesson: ({ tools }) => `schemas ${toolsDigest(tools)}`,
    warning: warnings.schemasSimplified(),
  },
  ...PARAMETER_CORRECTIONS,
  {
    // No client asked for these images, so whatever the refusal says, they must not be why a request fails. The cause is
    // only a guess, so the next step tries them again.
    repair: "no_pictures",
    matchesError: (error) => error.isUnexplained && !error.isOutage,
    apply: onMessages(withoutPictures),
    lesson: () => undefined,
    warning: warnings.toolImagesLeftOut(),
  },
];
