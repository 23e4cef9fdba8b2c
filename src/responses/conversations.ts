import type { Caller } from "../access/caller.js";
import type { Reservation } from "../access/memory-budget.js";
import { type Deletion, type Page, type PageQuery, toPage } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import { newId, unixSeconds } from "../protocol/ids.js";
import type { Conversation } from "../protocol/responses/conversations.js";
import type { InputItem, Item } from "../protocol/responses/items.js";
import { type LogWarning, type Warning, warnings, warningsField } from "../protocol/warnings.js";
import type { Spans } from "../store/history-store.js";
import type { Store } from "../store/store.js";
import type { ConversationRow } from "../store/tables.js";
import { resolveInput } from "./input/resolve-items.js";
import { type ItemsQuery, pageOfItems, readItem } from "./item-page.js";

type Metadata = Conversation["metadata"];

/** The Conversations API, apart from HTTP. */
export class Conversations {
  constructor(
    private readonly store: Store,
    private readonly logWarning: LogWarning,
  ) {}

  async create(caller: Caller, metadata: Metadata, input: InputItem[], memory: Reservation): Promise<Conversation> {
    const now = Date.now();
    const { tenant } = caller;
    const row = {
      id: newId("conversation"),
      tenant,
      metadata: JSON.stringify(metadata),
      created_at: now,
      changed_at: now,
      deletions: 0,
    };
    const items = await resolveInput(this.store.items, caller, input, memory);
    await this.store.conversations.insert(row, items);
    return { ...toConversation(row), ...this.warnOfRepeats(row.id, items) };
  }

  async list(tenant: string, query: PageQuery): Promise<Page<Conversation>> {
    return toPage((await this.store.conversations.list(tenant, query)).map(toConversation), query.limit);
  }

  async retrieve(tenant: string, id: string): Promise<Conversation> {
    const row = await this.store.conversations.find(tenant, id);
    if (!row) throw errors.notFound("Conversation", id);
    return toConversation(row);
  }

  async update(tenant: string, id: string, metadata: Metadata): Promise<Conversation> {
    const conversation = await this.retrieve(tenant, id);
    await this.store.conversations.setMetadata(id, JSON.stringify(metadata));
    return { ...conversation, metadata };
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.retrieve(tenant, id);
    await this.store.conversations.delete(id);
    return { id, object: "conversation.deleted", deleted: true };
  }

  async addItems(caller: Caller, id: string, input: InputItem[], memory: Reservation): Promise<Page<Item>> {
    const spans = await this.findSpans(caller.tenant, id);
    const items = await resolveInput(this.store.items, caller, input, memory);
    const stored = await this.store.history.firstPlaces(
      spans,
      items.map((item) => item.id),
    );
    await this.store.conversations.append(caller.tenant, id, items);
    return { ...toPage(items, items.length), ...this.warnOfRepeats(id, items, stored.keys()) };
  }

  async listItems(tenant: string, id: string, query: ItemsQuery, memory: Reservation): Promise<Page<Item>> {
    return pageOfItems(this.store.history, await this.findSpans(tenant, id), query, memory);
  }

  async retrieveItem(tenant: string, id: string, itemId: string, memory: Reservation): Promise<Item> {
    return readItem(this.store.history, await this.findSpans(tenant, id), itemId, memory);
  }

  async deleteItem(tenant: string, id: string, itemId: string): Promise<Conversation> {
    const conversation = await this.retrieve(tenant, id);
    if (!(await this.store.conversations.deleteItem(id, itemId))) throw errors.notFound("Item", itemId);
    return conversation;
  }

  private warnOfRepeats(
    conversation: string,
    items: Item[],
    storedIds: Iterable<string> = [],
  ): { warnings?: Warning[] } {
    const ids = [...storedIds, ...items.map(({ id }) => id)];
    const found = [...new Set(ids.filter((id, index) => ids.indexOf(id) < index))].map(warnings.repeatedItem);
    for (const each of found) this.logWarning(each, { conversation });
    return warningsField(found);
  }

  private async findSpans(tenant: string, id: string): Promise<Spans> {
    await this.retrieve(tenant, id);
    return [{ parentId: id }];
  }
}

const toConversation = ({ id, created_at, metadata }: ConversationRow): Conversation => ({
  id,
  object: "conversation",
  created_at: unixSeconds(created_at),
  metadata: JSON.parse(metadata),
});
