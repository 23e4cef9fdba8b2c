import type { Caller } from "../access/caller.js";
import { estimateInputTokens } from "../models/usage.js";
import type { Deletion, Page, PageQuery } from "../protocol/common.js";
import { type ApiError, errors } from "../protocol/errors.js";
import type { Item } from "../protocol/items.js";
import type { CompactedResponse, CreateResponseRequest, ResponseObject } from "../protocol/responses.js";
import type { EventSink, StreamEvent } from "../protocol/stream-events.js";
import type { StoredResponse } from "../store/response-store.js";
import { onAbort } from "../util/signals.js";
import { compact } from "./compact.js";
import type { ResponseDeps } from "./deps.js";
import { follow } from "./follow.js";
import { itemsThrough, loadHistory } from "./input/history.js";
import { buildConversation, systemMessages } from "./input/prompt.js";
import { pageOfItems } from "./item-page.js";
import { replayResponse } from "./output/response-events.js";
import { presentResponse } from "./output/response-object.js";
import { Run, type RunOptions, type RunResult } from "./run.js";
import { nameOf } from "./tools/toolbox.js";

export type Created = Pick<RunResult, "response"> & Partial<RunResult>;

/** The Responses API, apart from HTTP. */
export class Responses {
  private readonly active = new Map<string, { run: Run; ended: Promise<unknown> }>();

  constructor(private readonly deps: ResponseDeps) {}

  get areRunning(): boolean {
    return this.active.size > 0;
  }

  isActive(id: string): boolean {
    return this.active.has(id);
  }

  /** Resolves when the response has ended or, for a background one, as soon as it is stored. */
  async create(
    caller: Caller,
    request: CreateResponseRequest,
    options: RunOptions,
    signal: AbortSignal,
  ): Promise<Created> {
    const run = new Run(this.deps, caller, request, options);
    const unlink = onAbort(signal, () => run.controller.abort(signal.reason));
    try {
      const { response, ended } = await this.launch(run);
      if (request.background) return { response };
      const result = await ended;
      return { ...result, response: presentResponse(result.response, request.include ?? []) };
    } finally {
      unlink();
    }
  }

  /** Starts a response for which no client waits. */
  async start(caller: Caller, request: CreateResponseRequest, options: RunOptions): Promise<void> {
    await this.launch(new Run(this.deps, caller, request, options));
  }

  compact(caller: Caller, request: CreateResponseRequest, signal: AbortSignal): Promise<CompactedResponse> {
    return compact(this.deps, caller, request, signal);
  }

  async retrieve(tenant: string, id: string, include: string[] = []): Promise<ResponseObject> {
    return presentResponse((await this.find(tenant, id)).response, include);
  }

  async stream(
    tenant: string,
    id: string,
    after: number,
    sink: EventSink<StreamEvent>,
    signal: AbortSignal,
  ): Promise<void> {
    const response = await this.retrieve(tenant, id);
    if (response.background)
      return follow(this.deps.store.responses, id, after, () => this.active.get(id)?.run, sink, signal);
    if (this.active.has(id))
      throw errors.invalid("stream", "Only a response created with 'background: true' can be joined while it runs.");
    for (const event of replayResponse(response).slice(after + 1)) sink.send(event);
  }

  async cancel(tenant: string, id: string): Promise<ResponseObject> {
    const { response } = await this.find(tenant, id);
    if (!response.background)
      throw errors.invalid(null, "Only a response created with 'background: true' can be cancelled.");
    await this.stop(id, errors.cancelled());
    return this.retrieve(tenant, id);
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.find(tenant, id);
    await this.stop(id, errors.cancelled());
    await this.deps.store.responses.expire(id, 0);
    await this.deps.store.responses.purge(1);
    return { id, object: "response.deleted", deleted: true };
  }

  async listInput(tenant: string, id: string, query: PageQuery, include: string[]): Promise<Page<Item>> {
    const output = new Set((await this.find(tenant, id)).response.output.map((item) => item.id));
    const items = await itemsThrough(this.deps.store, id);
    return pageOfItems(
      items.filter((item) => !output.has(item.id)),
      query,
      include,
    );
  }

  /** An estimate: only the upstream has the model's tokenizer, and few have a route for it. */
  async countInputTokens(tenant: string, request: CreateResponseRequest): Promise<number> {
    const history = await loadHistory(this.deps.store, tenant, request);
    const messages = [
      ...systemMessages(request.instructions),
      ...(await buildConversation(this.deps, tenant, request, history)),
    ];
    const tools = (request.tools ?? []).map((tool) => ({ name: nameOf(tool), parameters: tool }));
    return estimateInputTokens({ messages, tools });
  }

  /** Ends all that is running, as a server that stops must. */
  async stopAll(): Promise<void> {
    await Promise.all([...this.active.keys()].map((id) => this.stop(id, errors.cutOff())));
  }

  private async launch(run: Run): Promise<{ response: ResponseObject; ended: Promise<RunResult> }> {
    const { response, execute } = await run.prepare();
    const ended = execute().finally(() => {
      this.active.delete(response.id);
      run.progress.emit("event");
    });
    this.active.set(response.id, { run, ended });
    return { response, ended };
  }

  private async stop(id: string, reason: ApiError): Promise<void> {
    const active = this.active.get(id);
    active?.run.controller.abort(reason);
    await active?.ended;
  }

  private async find(tenant: string, id: string): Promise<StoredResponse> {
    const stored = await this.deps.store.responses.find(tenant, id);
    if (!stored) throw errors.notFound("Response", id);
    return stored;
  }
}
