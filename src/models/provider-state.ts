import type * as z from "zod";
import type { JsonObject } from "../util/json.js";
import type { ProviderState, ToolCall } from "./model.js";

/** Writes and reads the provider state of one model on one upstream. Any other would refuse its signatures and ids. */
export class ProviderStateCodec {
  private readonly owner: string;

  constructor(upstream: string, model: string) {
    this.owner = `${upstream}/${model}`;
  }

  pack(data: JsonObject): ProviderState {
    return { upstream: this.owner, data };
  }

  /** The state may have come back from a client, so it is parsed and not trusted. */
  unpack<Schema extends z.ZodType>(carry: ProviderState | undefined, schema: Schema): z.output<Schema> | undefined {
    return carry?.upstream === this.owner ? schema.safeParse(carry.data).data : undefined;
  }
}

/** The ids under which one request shows the conversation's calls to the upstream. */
export class CallIds {
  private readonly shown = new Map<string, string>();

  /** `taken` holds the ids of the request's other calls, and gains those that are assigned here. */
  constructor(private readonly taken = new Set<string>()) {}

  get assigned(): string[] {
    return [...this.shown.values()];
  }

  /** The upstream's own id, unless it gave none, or gave the same one before. */
  assign(call: ToolCall, upstreamId: string | undefined): string {
    const id = upstreamId && !this.taken.has(upstreamId) ? upstreamId : call.id;
    this.taken.add(id);
    this.shown.set(call.id, id);
    return id;
  }

  of(callId: string): string {
    return this.shown.get(callId) ?? callId;
  }
}
