import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { runTurn } from "../agent/turn.js";
import type { Containers } from "../containers/containers.js";
import type { Provisions } from "../containers/provisions.js";
import { type Message, type ModelOptions, textContent } from "../models/model.js";
import type { ModelRouter } from "../models/router.js";
import { type ApiError, toApiError } from "../protocol/errors.js";
import type { CreateResponseRequest, ResponseObject } from "../protocol/responses.js";
import type { EventSink, StreamEvent } from "../protocol/stream-events.js";
import type { Settings } from "../settings/schema.js";
import type { Store } from "../store/store.js";
import type { Attachments } from "./attachments.js";
import { brief } from "./briefing.js";
import { type History, loadHistory, type Past } from "./history.js";
import { ResponseRecord } from "./record.js";
import { newResponse } from "./response-object.js";
import { buildTool, selectTools } from "./toolbox.js";
import { toMessages } from "./transcript.js";
import { combineWishes, findWorkspace, type Workspace } from "./workspace.js";
import { ResponseWriter } from "./writer.js";

export interface RunServices {
  settings: Settings;
  store: Store;
  containers: Containers;
  provisions: Provisions;
  models: ModelRouter;
  attachments: Attachments;
  log: Logger;
}

export interface RunOptions {
  id: string;
  /** Absent for a plain request. */
  sink?: EventSink<StreamEvent> | undefined;
  /** Stands in for a `previous_response_id` that the store does not have. */
  remembered?: Past | undefined;
  /** Called before each command, after which the request is no longer safe to repeat. */
  onCommand?: (() => void) | undefined;
  /** False to record the input and ask no model. */
  generate?: boolean | undefined;
}

/** One response, from its request to its ending. */
export class Run {
  /** Emits `event` after each stream event of a background response. */
  readonly progress = new EventEmitter().setMaxListeners(0);
  readonly controller = new AbortController();
  record: ResponseRecord | undefined;
  private workspace: Workspace | undefined;
  private ranCommand = false;
  private readonly cleanUps: (() => void)[] = [];

  constructor(
    private readonly services: RunServices,
    readonly tenant: string,
    private readonly request: CreateResponseRequest,
    private readonly options: RunOptions,
  ) {}

  /**
   * Checks the request, finds its container and stores the response: a failure here leaves nothing behind.
   * Resolves with the rest of the work, which always brings the response to an ending.
   */
  async prepare(): Promise<{ response: ResponseObject; execute(): Promise<RunResult> }> {
    const { settings, store, provisions, models, attachments } = this.services;
    const { tenant, request, options } = this;
    const { signal } = this.controller;
    try {
      const model = models.resolve(request.model);
      const { offered, toolChoice } = selectTools(request);
      const wish = combineWishes(request.tools ?? []);
      const history = await loadHistory(store, tenant, request, options.remembered);

      this.workspace = wish && (await findWorkspace(this.services, tenant, wish, history.containerId, signal));
      const session = this.workspace?.session;
      if (session) this.cleanUps.push(session.hold(), session.abortOnEnd(this.controller));
      if (session && wish) await provisions.supply(session, wish.options, signal);
      const uncitedFigures: string[] = [];
      const onFigure = (path: string) => uncitedFigures.push(path);
      const onCommand = () => {
        this.ranCommand = true;
        options.onCommand?.();
      };
      const tools = offered.map((tool) => buildTool(tool, { settings, session, onCommand, onFigure }));
      const messages = await promptFor(this.services, tenant, request, history, this.workspace);

      const response = newResponse(options.id, request, session?.id);
      const containerId = session?.id ?? history.containerId;
      const record = new ResponseRecord(response, {
        store,
        tenant,
        containerId,
        retentionDays: settings.retention_days,
        input: history.input,
      });
      await record.begin();
      this.record = record;

      const writer = new ResponseWriter({
        record,
        sink: request.background
          ? { send: (event) => this.progress.emit("event", event), drained: async () => {} }
          : options.sink,
        include: request.include ?? [],
        secret: store.secret,
        cite: async (text) =>
          session && !signal.aborted ? attachments.cite(session, text, uncitedFigures.splice(0)) : [],
      });
      const limits = { maxSteps: settings.max_steps, maxToolCalls: request.max_tool_calls ?? Infinity };
      const turn = { model, messages, tools, toolChoice, options: modelOptions(request), ...limits, signal };

      const execute = async (): Promise<RunResult> => {
        const outcome = await writer
          .begin()
          .then(() =>
            options.generate === false ? "stop" : runTurn({ ...turn, emit: (event) => writer.handle(event) }),
          )
          .catch((error) => toApiError(signal.aborted ? signal.reason : error));
        const error = await writer.finish(outcome);
        if (error) this.services.log.warn({ err: error.cause, response: response.id }, error.message);
        await this.release(error !== undefined);
        return { response, error, past: { items: [...history.items, ...response.output], containerId } };
      };
      return { response: { ...response, output: [] }, execute };
    } catch (error) {
      await this.release(true);
      throw error;
    }
  }

  /** SDKs retry a failed request, and each try would otherwise leave an unused container. */
  private async release(failed: boolean): Promise<void> {
    for (const cleanUp of this.cleanUps) cleanUp();
    if (!failed || this.ranCommand || !this.workspace?.isNew) return;
    await this.services.containers.delete(this.tenant, this.workspace.session.id).catch(() => {});
  }
}

export interface RunResult {
  response: ResponseObject;
  error: ApiError | undefined;
  past: Past;
}

export async function promptFor(
  { store, attachments }: RunServices,
  tenant: string,
  request: CreateResponseRequest,
  history: History,
  workspace?: Workspace,
): Promise<Message[]> {
  // A count of tokens makes no container, and the files that would go there cost next to none.
  const skipsFiles = !workspace && combineWishes(request.tools ?? []) !== undefined;
  const messages = await toMessages(history, {
    secret: store.secret,
    describeAttachment: async (part) =>
      skipsFiles && part.type === "input_file" ? [] : attachments.describe(tenant, part, workspace?.session),
  });
  const instructions: Message[] = request.instructions
    ? [{ role: "system", content: textContent(request.instructions) }]
    : [];
  return [...instructions, ...brief(messages, request.tools ?? [], workspace)];
}

const modelOptions = (request: CreateResponseRequest): ModelOptions => ({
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
