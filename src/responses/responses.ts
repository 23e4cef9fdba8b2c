import type { Caller } from "../access/caller.js";
import type { Attempt } from "../access/idempotency.js";
import type { Reservation } from "../access/memory-budget.js";
import { estimateInputTokens } from "../models/usage.js";
import { type Deletion, type Page, toPage } from "../protocol/common.js";
import { relayedCode } from "../protocol/error-codes.js";
import { ApiError, errors, type RunIds } from "../protocol/errors.js";
import type { Item } from "../protocol/responses/items.js";
import type {
  CompactedResponse,
  CreateResponseRequest,
  ListResponsesQuery,
  ResponseObject,
} from "../protocol/responses/responses.js";
import type { EventSink, StreamEvent } from "../protocol/responses/stream-events.js";
import type { StoredResponse } from "../store/response-store.js";
import { FIRST_OUTPUT_POSITION } from "../store/response-store.js";
import { forwardAbort } from "../util/signals.js";
import type { ActiveResponses } from "./active.js";
import { compact } from "./compact.js";
import type { ResponseDeps } from "./deps.js";
import { follow, type Reader, sendAll } from "./follow.js";
import { loadHistory } from "./input/history.js";
import { buildConversation, systemMessages } from "./input/prompt.js";
import { type ItemsQuery, pageOfItems } from "./item-page.js";
import { replayResponse } from "./output/response-events.js";
import { presentResponse } from "./output/response-object.js";
import type { Recovery } from "./recovery.js";
import { Run, type RunResult } from "./run.js";
import type { RunOptions } from "./run-options.js";
import { declaredTools, toolName } from "./tools/declared-tools.js";

export type Created = Pick<RunResult, "response"> & Partial<RunResult>;

interface RepeatOptions {
  sink: EventSink<StreamEvent> | undefined;
  memory: Reservation;
  onFound(ids: RunIds): void;
}

/** A page ends early, with `has_more`, once its responses are this large. */
const MAX_PAGE_BYTES = 8 << 20;

/** The Responses API, apart from HTTP. */
export class Responses {
  constructor(
    private readonly deps: ResponseDeps,
    private readonly active: ActiveResponses,
    private readonly recovery: Recovery,
  ) {}

  /** Resolves when the response has ended or, for a background one, as soon as it is stored. */
  async create(
    caller: Caller,
    request: CreateResponseRequest,
    options: RunOptions,
    signal: AbortSignal,
  ): Promise<Created> {
    const run = new Run(this.deps, caller, request, options);
    const unlink = forwardAbort(signal, run.controller);
    try {
      const { response, ended } = await this.active.launch(run);
      if (request.background) return { response };
      const result = await ended;
      return { ...result, response: presentResponse(result.response, request.include ?? []) };
    } finally {
      unlink();
    }
  }

  /** Answers a request that was repeated with its `Idempotency-Key`, with what became of the first attempt. */
  async repeat(
    tenant: string,
    { id, answer }: Attempt<ResponseObject>,
    include: string[],
    { sink, memory, onFound }: RepeatOptions,
  ): Promise<ResponseObject> {
    const stored = await this.deps.store.responses.find(tenant, id);
    if (!answer && !stored) throw errors.outcomeUnknown();
    onFound({ response: id, container: stored?.containerId ?? null });
    const response = answer ?? (await this.retrieve(tenant, id, memory, include));
    if (response.background || (response.status === "in_progress" && !sink)) return response;
    if (response.status === "in_progress")
      throw errors.conflict("in_progress", `The response '${id}' is still running. Retrieve it.`);
    if (response.status === "cancelled") throw wasCancelled(id);

    if (sink) await sendAll(replayResponse(response), sink);
    else if (response.error)
      throw new ApiError(
        409,
        relayedCode(response.error.code),
        `The response '${id}' failed. ${response.error.message}`,
      );
    return response;
  }

  compact(
    caller: Caller,
    request: CreateResponseRequest,
    options: { signal: AbortSignal; memory: Reservation },
  ): Promise<CompactedResponse> {
    return compact(this.deps, caller, request, options);
  }

  async retrieve(tenant: string, id: string, memory: Reservation, include: string[] = []): Promise<ResponseObject> {
    const { response } = await this.find(tenant, id);
    return presentResponse(await this.deps.store.responses.withOutput(response, (bytes) => memory.add(bytes)), include);
  }

  async list(tenant: string, query: ListResponsesQuery, memory: Reservation): Promise<Page<ResponseObject>> {
    const { responses } = this.deps.store;
    const rows = await responses.listIds(tenant, query);
    const page: ResponseObject[] = [];
    let read = 0;
    for (const { id } of rows.slice(0, query.limit)) {
      if (memory.bytes > MAX_PAGE_BYTES && page.length > 0) break;
      const stored = await responses.find(tenant, id);
      read++;
      if (!stored) continue;
      await memory.add(JSON.stringify(stored.response).length);
      page.push(
        presentResponse(await responses.withOutput(stored.response, (bytes) => memory.add(bytes)), query.include),
      );
    }
    return { ...toPage(page, query.limit), has_more: read < rows.length };
  }

  async stream(tenant: string, id: string, after: number, reader: Reader): Promise<void> {
    await this.recovery.locate(tenant, id);
    const { response } = await this.find(tenant, id);
    if (response.background) return follow(this.deps.store.events, id, after, () => this.active.find(id), reader);
    if (this.active.find(id))
      throw errors.invalid("stream", "Only a response created with 'background: true' can be joined while it runs.");
    await sendAll(replayResponse(await this.retrieve(tenant, id, reader.memory)).slice(after + 1), reader.sink);
  }

  async cancel(tenant: string, id: string, memory: Reservation): Promise<ResponseObject> {
    await this.recovery.locate(tenant, id);
    const { response } = await this.find(tenant, id);
    if (!response.background)
      throw errors.invalid(null, "Only a response created with 'background: true' can be cancelled.");
    await this.active.stop(id, errors.cancelled());
    return this.retrieve(tenant, id, memory);
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.recovery.locate(tenant, id);
    await this.find(tenant, id);
    await this.active.stop(id, errors.cancelled());
    await this.deps.store.responses.expire(id, 0);
    await this.deps.store.responses.purge(1);
    return { id, object: "response.deleted", deleted: true };
  }

  async listInput(tenant: string, id: string, query: ItemsQuery, memory: Reservation): Promise<Page<Item>> {
    const { history } = this.deps.store;
    await this.find(tenant, id);
    const spans = (await history.spansThrough(id)).with(-1, { parentId: id, before: FIRST_OUTPUT_POSITION });
    return pageOfItems(history, spans, query, memory);
  }

  /** An estimate: only the upstream has the model's tokenizer, and few have a route for it. */
  async countInputTokens(caller: Caller, request: CreateResponseRequest, memory: Reservation): Promise<number> {
    const history = await loadHistory(this.deps, caller, request, {
      memory,
      mayShorten: true,
      findWindow: async () => Infinity,
    });
    const messages = [
      ...systemMessages(request.instructions),
      ...(await buildConversation(this.deps, caller, request, { history, memory })),
    ];
    const tools = declaredTools(request, history.items).tools.map((tool) => ({
      name: toolName(tool),
      parameters: tool,
    }));
    return estimateInputTokens({ messages, tools });
  }

  private async find(tenant: string, id: string): Promise<StoredResponse> {
    const stored = await this.deps.store.responses.find(tenant, id);
    if (!stored) throw errors.notFound("Response", id);
    return stored;
  }
}

const wasCancelled = (id: string) =>
  errors.conflict(
    "cancelled",
    `The response '${id}' of this Idempotency-Key was cancelled when its client left, and is not run again. Retrieve it, or continue it with 'previous_response_id'.`,
  );
