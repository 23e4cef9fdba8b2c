import { EventEmitter } from "node:events";
import type { Caller } from "../access/caller.js";
import type { Reservation } from "../access/memory-budget.js";
import { runTurn, type TurnEnding } from "../agent/turn.js";
import { LITERAL } from "../models/literal.js";
import { repairCall } from "../models/repairs/damaged-calls.js";
import { ApiError, toApiError } from "../protocol/errors.js";
import type { CreateResponseRequest, ResponseObject } from "../protocol/responses/responses.js";
import type { EventSink, StreamEvent } from "../protocol/responses/stream-events.js";
import { type Warning, warnings, warningsField } from "../protocol/warnings.js";
import type { TurnScope } from "../turn-log/record.js";
import { LARGE_BYTES, letOthersRun } from "../util/event-loop.js";
import { forwardAbort } from "../util/signals.js";
import type { ResponseDeps } from "./deps.js";
import { applyApprovals, approvedCall } from "./input/approval-history.js";
import { loadHistory } from "./input/history.js";
import type { Past } from "./input/past.js";
import { conversationIdOf } from "./input/past.js";
import { buildContext, mayCompact, modelOptions } from "./input/prompt.js";
import { NO_CITATIONS } from "./output/citations.js";
import { ResponseRecord } from "./output/record.js";
import { newResponse } from "./output/response-object.js";
import { TurnLogger } from "./output/turn-logger.js";
import { ResponseWriter } from "./output/writer.js";
import type { RunOptions } from "./run-options.js";
import { buildTool } from "./tools/build-tool.js";
import { mergeContainerRequests } from "./tools/container-request.js";
import { giveTitle } from "./tools/container-title.js";
import { declaredTools } from "./tools/declared-tools.js";
import { HostedCalls } from "./tools/hosted-calls.js";
import { McpServers } from "./tools/mcp-servers.js";
import { checkMissingTools, checkTools, selectTools } from "./tools/tool-selection.js";
import { type Workspace, WorkspaceOpener } from "./tools/workspace.js";

export interface RunResult {
  response: ResponseObject;
  error: ApiError | undefined;
  past: Past;
}

export interface PreparedRun {
  response: ResponseObject;
  /** Never rejects: a failure is the response's ending. */
  execute(): Promise<RunResult>;
}

/** Each pass over a history of this many items takes long enough that other requests should run in between. */
const LONG_HISTORY = 5000;

type Plan = Awaited<ReturnType<Run["plan"]>>;

interface Stored {
  record: ResponseRecord;
  logScope: TurnScope;
  logger: TurnLogger;
}

/** One response, from its request to its ending. */
export class Run {
  /** Emits `event` after each stream event of a background response. */
  readonly progress = new EventEmitter().setMaxListeners(0);
  readonly controller = new AbortController();
  record: ResponseRecord | undefined;
  private readonly memory: Reservation;
  private workspace: Workspace | undefined;
  private hasEffects = false;
  private readonly uncitedFigures: string[] = [];
  private readonly warnings: Warning[] = [];
  private readonly cleanUps: (() => void)[] = [];

  constructor(
    private readonly deps: ResponseDeps,
    private readonly caller: Caller,
    private readonly request: CreateResponseRequest,
    private readonly options: RunOptions,
  ) {
    this.memory = options.memory?.share() ?? deps.memory.reserve();
    this.cleanUps.push(() => this.memory.release());
    this.warnings.push(...(options.warnings ?? []));
  }

  /** Checks the request, finds its container and stores the response. A failure deletes a container that was made for it. */
  async prepare(): Promise<PreparedRun> {
    try {
      const plan = await this.plan();
      const stored = await this.store(plan);
      this.options.onIds?.({ response: this.options.id, container: plan.containerId });
      this.options.onWarnings?.(stored.record.response.warnings ?? []);
      return { response: { ...stored.record.response, output: [] }, execute: () => this.execute(plan, stored) };
    } catch (error) {
      await this.release(true);
      throw error;
    }
  }

  /** All that the turn needs: its model, history, container and tools. */
  private async plan() {
    const { deps, caller, request, options, memory } = this;
    const { settings } = caller;
    const { signal } = this.controller;

    const model = deps.models.resolve(request.model);
    const loaded = await loadHistory(deps, caller, request, {
      memory,
      origin: options.origin,
      mayShorten: mayCompact(settings, request),
      findWindow: async () =>
        options.keepsWholePast ? Infinity : (await deps.windows.find(request.model, signal)).window,
    });
    await this.yieldIfLarge(loaded);
    const declared = declaredTools(request, loaded.items);
    this.warn(checkMissingTools(declared.missing, declared.tools, request, settings));
    if ((request.max_steps ?? 0) > settings.max_steps) this.warn([warnings.maxStepsLowered(settings.max_steps)]);
    const { offered, toolChoice } = selectTools(request, declared.tools);
    const mcpServers = new McpServers(offered, settings, deps.outboundFetch);
    this.cleanUps.push(mcpServers.close);
    const { history, granted } = await applyApprovals(deps, caller, loaded, offered);
    const container = (await this.enterWorkspace(history.containerId))?.container;

    const remote = await mcpServers.open(history.recent, signal);
    const tools = [
      ...offered.flatMap((tool) => (tool.type === "mcp" ? [] : buildTool(tool, container))),
      ...remote.tools,
    ];
    checkTools(tools, toolChoice);
    const context = await buildContext(
      deps,
      caller,
      request,
      { history, memory, workspace: this.workspace, tools },
      signal,
    );

    await this.yieldIfLarge(loaded);
    const containerId = container?.id ?? history.containerId;
    return {
      turn: { model, context, tools, toolChoice },
      loaded,
      history,
      granted,
      container,
      containerId,
      mcpServers,
      toolLists: remote.lists,
    };
  }

  private async store({ container, containerId, loaded, history }: Plan): Promise<Stored> {
    const { deps, caller, request, options } = this;
    const { tenant, keyName: key, settings } = caller;
    const response = options.resume?.response ?? {
      ...newResponse(options.id, request, container?.id),
      ...warningsField(this.warnings),
    };
    const logScope = { tenant, key, session: containerId ?? response.id, response: response.id };
    const logger = new TurnLogger(deps.turnLog.for(logScope), response.store);
    if (!options.resume) logger.input(request, history.input, container?.row.session ?? undefined);
    if (container) giveTitle(container, { caller, response, input: history.input }, deps.redactor);
    await this.yieldIfLarge(loaded);

    const record = new ResponseRecord(response, {
      store: deps.store,
      tenant,
      containerId,
      retentionDays: settings.retention_days,
      // History that only a WebSocket connection remembered is stored with the first stored response that continues it.
      input: options.origin && "remembered" in options.origin ? loaded.items : history.input,
    });
    await (options.resume ? record.takeOver() : record.begin());
    this.record = record;
    return { record, logScope, logger };
  }

  private async execute(plan: Plan, { record, logScope, logger }: Stored): Promise<RunResult> {
    const { deps, caller, request, options } = this;
    const { signal } = this.controller;
    const { response } = record;
    const writer = this.createWriter(record, plan);
    const earlierApprovals = options.resume ? [options.resume.approval] : plan.granted;
    const calls = new HostedCalls(deps, {
      caller,
      request,
      response,
      logScope,
      earlierApprovals,
      signal,
      container: plan.container,
      containerId: plan.containerId,
      mcpServers: plan.mcpServers,
      memory: this.memory,
      onEffect: this.noteEffect,
      beforeCall: () => options.beforeCall?.(response.id, plan.containerId),
      onWait: () => {
        this.noteEffect();
        options.onWait?.();
      },
      onFigure: (path) => this.uncitedFigures.push(path),
    });

    const converse = async (): Promise<TurnEnding> => {
      await writer.begin(options.resume?.sequence);
      await this.yieldIfLarge(plan.loaded);
      if (options.generate === false) return "stop";
      for (const list of plan.toolLists) await writer.addWhole(list);
      const definitions = plan.turn.tools.map(({ definition }) => definition);
      return runTurn({
        ...plan.turn,
        options: {
          ...modelOptions(request),
          readsWhole: !options.sink && !request.background,
          isBackground: response.background,
          fetchImage: deps.attachments.imageFetcher(this.memory, caller.settings.max_history_size),
          memory: this.memory,
        },
        // An approval that an older release stored holds the call as the model wrote it.
        firstCalls: earlierApprovals.map((row) => repairCall(approvedCall(row), definitions).call),
        authorize: (call, action) => calls.authorize(call, action),
        maxSteps: Math.min(request.max_steps ?? Infinity, caller.settings.max_steps),
        announcesLastSteps: request.model !== LITERAL,
        maxToolCalls: request.max_tool_calls ?? Infinity,
        emit(event) {
          logger.event(event);
          return writer.handle(event);
        },
        signal,
      });
    };

    const outcome = await converse().catch((error) => toApiError(signal.aborted ? signal.reason : error));
    const isSuspended = outcome instanceof ApiError && calls.isSuspendedBy(outcome);
    const ending =
      outcome instanceof ApiError && this.hasEffects ? withIds(outcome, response.id, plan.containerId) : outcome;
    const error = isSuspended ? writer.suspend() : await writer.finish(ending);
    if (!isSuspended) logger.ending(response);
    if (error) deps.log.warn({ err: error.cause, response: response.id }, error.message);
    // Only a background response's client is sure to have been told the container's id.
    const wasDropped = response.status === "cancelled" && !response.background;
    // The model has been told of the wake, and the history keeps what it did about that.
    if (plan.container?.config.wokeFrom && !(outcome instanceof ApiError) && options.generate !== false)
      await plan.container.updateConfig({ wokeFrom: undefined }).catch(() => {});
    if (await this.release(error !== undefined || wasDropped))
      options.onIds?.({ response: response.id, container: null });
    return {
      response,
      error,
      past: {
        items: [...plan.loaded.items, ...response.output],
        containerId: plan.containerId,
        hasGaps: plan.loaded.hasGaps,
      },
    };
  }

  private createWriter(record: ResponseRecord, { container }: Plan): ResponseWriter {
    const { deps, request, options } = this;
    const { signal } = this.controller;
    const toFollowers: EventSink<StreamEvent> = {
      send: (event) => this.progress.emit("event", event),
      drained: async () => {},
    };
    return new ResponseWriter({
      record,
      sink: request.background ? toFollowers : options.sink,
      include: request.include ?? [],
      secret: deps.store.secret,
      maxBytes: this.caller.settings.max_response_size,
      signal,
      onWarning: (warning) => deps.logWarning(warning, { response: options.id }),
      cite: async (text) =>
        container && !signal.aborted
          ? deps.attachments.cite(container, text, this.uncitedFigures.splice(0))
          : NO_CITATIONS,
    });
  }

  private async enterWorkspace(lastContainerId: string | null): Promise<Workspace | undefined> {
    const requested = mergeContainerRequests(this.request.tools ?? []);
    if (!requested) return undefined;
    const { signal } = this.controller;
    const lookup = {
      sessionKey: this.options.sessionKey,
      lastContainerId,
      conversationId: conversationIdOf(this.request),
    };
    this.workspace = await new WorkspaceOpener(this.deps, this.caller, signal).open(requested, lookup);
    this.cleanUps.push(this.workspace.release, forwardAbort(this.workspace.container.ended, this.controller));
    this.warnings.push(...this.workspace.warnings);
    return this.workspace;
  }

  private async yieldIfLarge({ items }: Past): Promise<void> {
    if (items.length > LONG_HISTORY || this.memory.bytes > LARGE_BYTES) await letOthersRun();
  }

  private warn(found: Warning[]): void {
    for (const each of found) this.deps.logWarning(each, { response: this.options.id });
    this.warnings.push(...found);
  }

  private readonly noteEffect = (): void => {
    this.hasEffects = true;
    this.options.onEffect?.();
  };

  /**
   * Releases the container. A new one is deleted if the request failed or was dropped before it had an effect, or each
   * retry by an SDK would leave one behind. Resolves with whether it was.
   */
  private async release(failed: boolean): Promise<boolean> {
    for (const cleanUp of this.cleanUps) cleanUp();
    if (!failed || this.hasEffects || !this.workspace) return false;
    return this.workspace.discardIfNew().catch(() => false);
  }
}

/** Many clients show only an error's message, which must then be enough to go on from. */
function withIds(error: ApiError, responseId: string, containerId: string | null): ApiError {
  const place = containerId ? `, in the container '${containerId}'` : "";
  const message = `${error.message} (This was the response '${responseId}'${place}.)`;
  const named = new ApiError(error.status, error.code, message, error.param, { cause: error.cause });
  return Object.assign(named, { retryAfterSeconds: error.retryAfterSeconds });
}
