import type { Caller } from "../../access/caller.js";
import { Context } from "../../agent/compaction/context.js";
import { environmentInstructions } from "../../agent/environment-instructions.js";
import type { Tool } from "../../agent/tool.js";
import { LITERAL } from "../../models/literal.js";
import { type Message, type ModelOptions, textContent } from "../../models/model.js";
import { ApiError } from "../../protocol/errors.js";
import type { CreateResponseRequest } from "../../protocol/responses.js";
import type { ResponseDeps } from "../deps.js";
import { mergeContainerRequests, type Workspace } from "../tools/workspace.js";
import { filesAndSkillsMessages, withReplacementNote } from "./container-notes.js";
import type { History } from "./history.js";
import { toMessages } from "./items-to-messages.js";

/** OpenAI's own default is not documented. */
const THRESHOLD_SHARE = 0.5;

export const systemMessages = (...texts: (string | null | undefined | false)[]): Message[] =>
  texts.flatMap((text) => (text ? { role: "system", content: textContent(text) } : []));

/** The history as the model is given it, before any compaction. */
export function buildConversation(
  { store, attachments }: ResponseDeps,
  tenant: string,
  request: CreateResponseRequest,
  history: History,
  workspace?: Workspace,
): Promise<Message[]> {
  // With no container at hand, the files that would go to one cost next to no tokens.
  const skipsFiles =
    !workspace && (history.containerId !== null || mergeContainerRequests(request.tools ?? []) !== undefined);
  return toMessages(history, {
    secret: store.secret,
    describeAttachment: (part, isEarlier) =>
      attachments.describe(tenant, part, workspace?.container).catch((error) => {
        if (!(error instanceof ApiError) || error.status >= 499) throw error;
        if (skipsFiles && part.type === "input_file") return [];
        // A file that has been deleted since must not end the conversation that it was once part of.
        if (isEarlier) return textContent("[shellyard] A file that was attached here is no longer available.");
        throw error;
      }),
  });
}

export async function buildContext(
  deps: ResponseDeps,
  { tenant, settings }: Caller,
  request: CreateResponseRequest,
  { history, workspace, tools }: { history: History; workspace: Workspace | undefined; tools: Tool[] },
  signal: AbortSignal,
): Promise<Context> {
  const isLiteral = request.model === LITERAL;
  const [messages, window, environment] = await Promise.all([
    buildConversation(deps, tenant, request, history, workspace),
    deps.windows.tokensFor(request.model, signal),
    workspace &&
      settings.describe_environment &&
      !isLiteral &&
      deps.environments.snapshot(workspace.container, settings, signal),
  ]);
  const managed = request.context_management?.[0];

  return new Context(workspace?.isReplacement ? withReplacementNote(messages) : messages, {
    model: deps.models.resolve(request.model),
    preamble: [
      ...systemMessages(
        request.instructions,
        environment && environmentInstructions(environment, workspace?.container.config.hostDir !== undefined),
      ),
      ...filesAndSkillsMessages(request.tools ?? [], workspace),
    ],
    tools: tools.map(({ definition }) => definition),
    pipeline: isLiteral || request.truncation === "disabled" ? [] : settings.compaction,
    window,
    maxOutputTokens: request.max_output_tokens ?? undefined,
    threshold: managed && !isLiteral ? (managed.compact_threshold ?? window * THRESHOLD_SHARE) : undefined,
    filter: settings.redact_output ? (text) => deps.redactor.redact(text, tenant) : undefined,
  });
}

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
});
