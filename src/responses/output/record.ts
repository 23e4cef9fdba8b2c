import type { CommandOutput } from "../../protocol/exec.js";
import type { Item } from "../../protocol/responses/items.js";
import type { ResponseObject } from "../../protocol/responses/responses.js";
import type { StreamEvent } from "../../protocol/responses/stream-events.js";
import type { Store } from "../../store/store.js";
import { DAY_MS } from "../../util/time.js";
import type { StoredCall } from "../input/stored-call.js";

/** A background response must be kept long enough to be fetched, even with `store: false`. */
const UNSTORED_BACKGROUND_MS = 10 * 60_000;
const MAX_UNSAVED_EVENTS = 200;

export interface RecordOptions {
  store: Store;
  tenant: string;
  containerId: string | null;
  retentionDays: number;
  input: Item[];
}

/** Writes a running response to the store, as far as its `store` flag allows. */
export class ResponseRecord {
  /** A background response's events since the last write. */
  readonly unsavedEvents: StreamEvent[] = [];
  private readonly isKept: boolean;
  private readonly expiresAt: number;
  private hasCommandOutputs = false;

  constructor(
    readonly response: ResponseObject,
    readonly options: RecordOptions,
  ) {
    this.isKept = response.store || response.background;
    this.expiresAt = Math.round(Date.now() + options.retentionDays * DAY_MS);
  }

  async begin(): Promise<void> {
    const { store, tenant, containerId, input } = this.options;
    if (this.response.conversation) await store.conversations.markChanged(tenant, this.response.conversation.id);
    if (!this.isKept) return;
    const row = { tenant, container_id: containerId, expires_at: this.expiresAt };
    await store.responses.insert(row, this.response, input);
  }

  /** In place of `begin`, for a response that an earlier server began. */
  async takeOver(): Promise<void> {
    this.options.input = await this.options.store.responses.readInput(this.response.id);
  }

  addEvent(event: StreamEvent): void {
    if (this.response.background) this.unsavedEvents.push(event);
  }

  async saveLastItem(): Promise<void> {
    const { store, tenant } = this.options;
    const { id, output } = this.response;
    if (!this.isKept) return;
    await store.responses.putOutput(tenant, id, output.length - 1, output.slice(-1));
    if (this.hasCommandOutputs) await store.responses.deleteCommandOutputs(id);
    this.hasCommandOutputs = false;
    await this.saveEvents();
  }

  /** Stores the output of a call's second or later command, without writing those before it again. */
  async saveCommandOutput(itemId: string, index: number, output: CommandOutput): Promise<void> {
    if (!this.isKept) return;
    this.hasCommandOutputs = true;
    await this.options.store.responses.addCommandOutput(this.response.id, itemId, index, output);
    await this.saveEvents();
  }

  /** Keeps a long answer's events from piling up in memory until its end. */
  async saveEventsIfMany(): Promise<void> {
    if (this.unsavedEvents.length >= MAX_UNSAVED_EVENTS) await this.saveEvents();
  }

  async saveProgress(): Promise<void> {
    if (this.isKept) await this.options.store.responses.update(this.response);
  }

  /** Lets a later request that replays this id find the container, and what the upstream wants back. */
  async saveHandle(id: string, step: string, carry?: StoredCall): Promise<void> {
    const { store, tenant, containerId: container_id } = this.options;
    if (!container_id && !carry) return;
    await store.items.addHandle({
      id,
      tenant,
      step,
      container_id,
      carry: carry ? JSON.stringify(carry) : null,
      expires_at: this.expiresAt,
    });
  }

  async finish(lastEvents: StreamEvent[]): Promise<void> {
    const { store, tenant, input } = this.options;
    const { response } = this;
    if (!this.isKept && !response.conversation) return;
    const forConversation = ["completed", "incomplete"].includes(response.status) ? [...input, ...response.output] : [];
    await this.withUnsavedEvents((events) =>
      store.responses.finish(tenant, response, response.background ? [...events, ...lastEvents] : [], forConversation),
    );
    if (!response.store) await store.responses.expire(response.id, Date.now() + UNSTORED_BACKGROUND_MS);
  }

  private saveEvents(): Promise<void> {
    return this.withUnsavedEvents((events) => this.options.store.events.add(this.response.id, events));
  }

  /** Events leave memory only once they are stored, so a reader always finds each in one place or the other. */
  private async withUnsavedEvents(save: (events: StreamEvent[]) => Promise<void>): Promise<void> {
    const events = [...this.unsavedEvents];
    await save(events);
    this.unsavedEvents.splice(0, events.length);
  }
}
