import type { Caller } from "../../access/caller.js";
import type { Reservation } from "../../access/memory-budget.js";
import { Context } from "../../agent/compaction/context.js";
import { environmentInstructions } from "../../agent/environment-instructions.js";
import type { Tool } from "../../agent/tool.js";
import { LITERAL } from "../../models/literal.js";
import { type ContentPart, type Message, type ModelOptions, textContent } from "../../models/model.js";
import { ApiError } from "../../protocol/errors.js";
import type { InputFile, InputImage } from "../../protocol/responses/items.js";
import type { CreateResponseRequest } from "../../protocol/responses/responses.js";
import type { Settings } from "../../settings/schema.js";
import { sum } from "../../util/sum.js";
import type { ResponseDeps } from "../deps.js";
import { mergeContainerRequests } from "../tools/container-request.js";
import type { Workspace } from "../tools/workspace.js";
import { filesAndSkillsMessages, withContainerNote } from "./container-notes.js";
import type { History } from "./history.js";
import { historyTooLarge } from "./history-selection.js";
import { toMessages } from "./items-to-messages.js";

/** OpenAI's own default is not documented. */
const THRESHOLD_SHARE = 0.5;

export const systemMessages = (...texts: (string | null | undefined | false)[]): Message[] =>
  texts.flatMap((text) => (text ? { role: "system", content: textContent(text) } : []));

export interface PromptSources {
  history: History;
  memory: Reservation;
  workspace?: Workspace | undefined;
}

/** Whether the history may be shortened to fit the model's window. */
export const mayCompact = ({ compaction }: Settings, request: CreateResponseRequest): boolean =>
  request.model === LITERAL || (compaction.length > 0 && request.truncation !== "disabled");

/** The history as the model is given it, before any compaction. */
export function buildConversation(
  { store, attachments, historyCache }: ResponseDeps,
  { tenant, settings }: Caller,
  request: CreateResponseRequest,
  { history, memory, workspace }: PromptSources,
): Promise<Message[]> {
  // A token count or a compaction opens no container, so the files that would go to one are left out.
  const skipsFiles = !workspace && mergeContainerRequests(request.tools ?? []) !== undefined;
  const skipsUnreadableFiles = !workspace && history.containerId !== null;
  let loadedBytes = 0;

  const load = (part: InputFile | InputImage, isEarlier: boolean) =>
    attachments.describe(tenant, part, workspace?.container).catch((error) => {
      if (!(error instanceof ApiError) || error.status >= 499) throw error;
      if (skipsUnreadableFiles && part.type === "input_file") return [];
      // A file that has been deleted since must not end the conversation that it was once part of.
      if (isEarlier) return textContent("[shellyard] A file that was attached here is no longer available.");
      throw error;
    });

  async function describeAttachment(part: InputFile | InputImage, isEarlier: boolean): Promise<ContentPart[]> {
    if (skipsFiles && part.type === "input_file") return [];
    // An id or a URL is short, and the file that it brings into the prompt is not.
    const isLoaded = part.type === "input_image" ? !part.image_url : !part.file_data && !workspace;
    if (!isLoaded) return load(part, isEarlier);
    if (loadedBytes > settings.max_history_size) {
      if (!isEarlier || !mayCompact(settings, request)) throw historyTooLarge(settings.max_history_size);
      return textContent("[file removed to fit the context]");
    }
    const parts = await load(part, isEarlier);
    const bytes = sum(parts.map((loaded) => (loaded.type === "text" ? loaded.text : loaded.url).length));
    loadedBytes += bytes;
    await memory.add(bytes);
    return parts;
  }

  return toMessages(history, { secret: store.secret, cache: historyCache.turns, describeAttachment });
}

export async function buildContext(
  deps: ResponseDeps,
  caller: Caller,
  request: CreateResponseRequest,
  { tools, ...sources }: PromptSources & { tools: Tool[] },
  signal: AbortSignal,
): Promise<Context> {
  const { settings } = caller;
  const { workspace, history } = sources;
  const isLiteral = request.model === LITERAL;
  const [messages, { window, isWindowKnown }, environment] = await Promise.all([
    buildConversation(deps, caller, request, sources),
    deps.windows.find(request.model, signal),
    workspace &&
      settings.describe_environment &&
      !isLiteral &&
      deps.environments.snapshot(workspace.container, settings, signal),
  ]);
  const managed = request.context_management?.[0];

  return new Context(workspace && !isLiteral ? withContainerNote(messages, workspace) : messages, {
    model: deps.models.resolve(request.model),
    preamble: [
      ...systemMessages(
        request.instructions,
        environment && environmentInstructions(environment, workspace?.container.config.hostDir !== undefined),
      ),
      ...filesAndSkillsMessages(request.tools ?? [], workspace),
    ],
    tools: tools.map(({ definition }) => definition),
    pipeline: isLiteral || !mayCompact(settings, request) ? [] : settings.compaction,
    cutPoints: deps.cutPoints,
    maxPictures: settings.max_pictures,
    hasDropped: history.hasGaps,
    window,
    isWindowKnown,
    maxOutputTokens: request.max_output_tokens ?? undefined,
    threshold: managed && !isLiteral ? (managed.compact_threshold ?? window * THRESHOLD_SHARE) : undefined,
    filter: outputFilterFor(deps, caller),
  });
}

/** Returns what output must pass through on its way to a model, if anything. */
export const outputFilterFor = ({ redactor }: ResponseDeps, { tenant, settings }: Caller) =>
  settings.redact_output ? (text: string) => redactor.redact(text, tenant) : undefined;

export const modelOptions = (request: CreateResponseRequest): ModelOptions => ({
  temperature: request.temperature ?? undefined,
  topP: request.top_p ?? undefined,
  frequencyPenalty: request.frequency_penalty ?? undefined,
  presencePenalty: request.presence_penalty ?? undefined,
  parallelToolCalls: request.parallel_tool_calls ?? undefined,
  maxOutputTokens: request.max_output_tokens ?? undefined,
  format: request.text?.format ?? undefined,
  verbosity: request.text?.verbosity ?? undefined,
  reasoningEffort: request.reasoning?.effort ?? undefined,
  reasoningSummary: request.reasoning?.summary ?? undefined,
  promptCacheKey: request.prompt_cache_key || undefined,
});
