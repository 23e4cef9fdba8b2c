import { type Deletion, type Page, type PageQuery, toPage } from "../protocol/common.js";
import type { Conversation } from "../protocol/conversations.js";
import { errors } from "../protocol/errors.js";
import { unixSeconds } from "../protocol/ids.js";
import type { InputItem, Item } from "../protocol/items.js";
import type { Store } from "../store/store.js";
import { present, resolveInput } from "./input/resolve-items.js";
import { pageOfItems } from "./item-page.js";

type Metadata = Conversation["metadata"];

/** The Conversations API, apart from HTTP. */
export class Conversations {
  constructor(private readonly store: Store) {}

  async create(tenant: string, id: string, metadata: Metadata, items: InputItem[]): Promise<Conversation> {
    const row = { id, tenant, metadata: JSON.stringify(metadata), created_at: Date.now() };
    await this.store.conversations.insert(row, await resolveInput(this.store.items, tenant, items));
    return this.retrieve(tenant, id);
  }

  async retrieve(tenant: string, id: string): Promise<Conversation> {
    const row = await this.store.conversations.find(tenant, id);
    if (!row) throw errors.notFound("Conversation", id);
    return { id, object: "conversation", created_at: unixSeconds(row.created_at), metadata: JSON.parse(row.metadata) };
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

  async addItems(tenant: string, id: string, input: InputItem[]): Promise<Page<Item>> {
    await this.retrieve(tenant, id);
    const items = await resolveInput(this.store.items, tenant, input);
    await this.store.conversations.append(tenant, id, items);
    return toPage(items, items.length);
  }

  async listItems(tenant: string, id: string, query: PageQuery, include: string[]): Promise<Page<Item>> {
    return pageOfItems(await this.items(tenant, id), query, include);
  }

  async retrieveItem(tenant: string, id: string, itemId: string, include: string[] = []): Promise<Item> {
    const item = (await this.items(tenant, id)).find((candidate) => candidate.id === itemId);
    if (!item) throw errors.notFound("Item", itemId);
    return present(item, include);
  }

  async deleteItem(tenant: string, id: string, itemId: string): Promise<Conversation> {
    await this.retrieveItem(tenant, id, itemId);
    await this.store.conversations.deleteItem(id, itemId);
    return this.retrieve(tenant, id);
  }

  private async items(tenant: string, id: string): Promise<Item[]> {
    await this.retrieve(tenant, id);
    return this.store.conversations.items(id);
  }
}
