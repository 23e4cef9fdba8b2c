import { sql } from "kysely";
import { LRUCache } from "lru-cache";
import type { PageQuery } from "../protocol/common.js";
import type { Item } from "../protocol/responses/items.js";
import type { ResponseObject } from "../protocol/responses/responses.js";
import { toDigest } from "./item-digest.js";
import { BODY_BYTES, SMALL_ITEM_BYTES, toItem } from "./item-store.js";
import { IS_PINNED } from "./migrations/0004-bounded-reads.js";
import { batches } from "./paging.js";
import type { Database, ItemRow } from "./tables.js";

/** The items of one response or conversation, or only those between two positions. */
export interface Span {
  parentId: string;
  after?: number | undefined;
  before?: number | undefined;
}

/** A history: its spans, oldest first. */
export type Spans = readonly Span[];

export type Place = Pick<ItemRow, "parent_id" | "position">;

/** What is known of a stored item before it is loaded. `body` is there only if the item is small. */
export interface ItemHead extends Place {
  id: string;
  bytes: number;
  body: string | null;
  digest: string | null;
}

type Order = PageQuery["order"];

const SPANS_PER_READ = 200;
const HEADS_PER_READ = 1000;
const MAX_CACHED_IDS = 200_000;

const contains = ({ after = -1, before = Infinity }: Span, { position }: Place) =>
  after < position && position < before;

/** Reads the items of a conversation or of a chain of responses, a bounded part at a time. */
export class HistoryStore {
  /** Chains, by their last id. A response is not erased while a later one needs it, so a chain never changes. */
  private readonly chains = new LRUCache<string, string[]>({
    maxSize: MAX_CACHED_IDS,
    sizeCalculation: (ids) => Math.max(1, ids.length),
  });

  constructor(private readonly db: Database) {}

  /** The history up to the end of a response, with the conversation in which its chain began. */
  async spansThrough(responseId: string): Promise<Span[]> {
    const spans: Span[] = (await this.chain(responseId)).map((parentId) => ({ parentId }));
    const first = await this.db
      .selectFrom("responses")
      .select("body")
      .where("id", "=", spans[0]?.parentId ?? responseId)
      .executeTakeFirstOrThrow();
    const { conversation }: ResponseObject = JSON.parse(first.body);
    if (!conversation) return spans;
    return [{ parentId: conversation.id, before: await this.firstCopy(conversation.id, spans) }, ...spans];
  }

  /** Returns a name that a history keeps as it grows, and loses if one of its items is deleted. */
  async identify([first, second]: Spans): Promise<string> {
    const conversation = await this.db
      .selectFrom("conversations")
      .select("deletions")
      .where("id", "=", first?.parentId ?? "")
      .executeTakeFirst();
    return [first?.parentId, second?.parentId, conversation?.deletions].join(" ");
  }

  /** Yields the heads of all items, in batches. */
  async *heads(spans: Spans, order: Order, batchSize = HEADS_PER_READ): AsyncGenerator<ItemHead[]> {
    for (const batch of batches(inOrder(spans, order), SPANS_PER_READ)) {
      // Most responses have a few items, so one query reads many of them. If that is too much, they are read in turn.
      const heads = batch.length > 1 && (await this.selectHeads(batch).limit(HEADS_PER_READ).execute());
      if (heads && heads.length < HEADS_PER_READ) yield arrange(heads, batch, order);
      else for (const span of batch) yield* this.headsOfSpan(span, order, batchSize);
    }
  }

  /** Yields the heads of the instructions and compaction items, newest first. It may also yield a few others. */
  async *pinned(spans: Spans): AsyncGenerator<ItemHead[]> {
    for (const batch of batches(inOrder(spans, "desc"), SPANS_PER_READ))
      yield arrange(await this.selectHeads(batch).where(sql.raw<boolean>(IS_PINNED)).execute(), batch, "desc");
  }

  /** Finds where each id first appears. Clients choose some ids, so one can appear several times. */
  async firstPlaces(spans: Spans, ids: string[]): Promise<Map<string, Place>> {
    const first = new Map<string, Place>();
    for (const batch of batches([...new Set(ids)])) {
      const [only, second] = spans;
      const places = await this.db
        .selectFrom("items")
        .select(["id", "parent_id", "position"])
        .where("id", "in", batch)
        .$if(!second, (query) => query.where("parent_id", "=", only?.parentId ?? ""))
        .execute();
      for (const place of arrange(places, spans.toReversed(), "desc")) first.set(place.id, place);
    }
    return first;
  }

  /** Resolves with nothing if the item has been deleted since its head was read. */
  async load({ parent_id, position, body }: Place & { body?: string | null }): Promise<Item | undefined> {
    const row = body
      ? { body }
      : await this.db
          .selectFrom("items")
          .select("body")
          .where((is) => is.and({ parent_id, position }))
          .executeTakeFirst();
    return row && toItem(row);
  }

  /** Resolves with a small item, or with the digest of a large one. */
  async loadBriefly(head: ItemHead): Promise<Item | undefined> {
    const item = await this.load({ ...head, body: head.body ?? head.digest });
    return item && toDigest(item);
  }

  private async *headsOfSpan(span: Span, order: Order, batchSize: number): AsyncGenerator<ItemHead[]> {
    for (let { after, before } = span; ; ) {
      const heads = await this.selectHeads([span])
        .$if(after !== undefined, (query) => query.where("items.position", ">", after ?? 0))
        .$if(before !== undefined, (query) => query.where("items.position", "<", before ?? 0))
        .orderBy("items.position", order)
        .limit(batchSize)
        .execute();
      yield heads;
      if (heads.length < batchSize) return;
      if (order === "asc") after = heads.at(-1)?.position;
      else before = heads.at(-1)?.position;
    }
  }

  private selectHeads(spans: Spans) {
    const smallBody = sql<string | null>`case when ${BODY_BYTES} <= ${sql.lit(SMALL_ITEM_BYTES)} then body end`;
    return this.db
      .selectFrom("items")
      .leftJoin("item_digests as digests", (join) =>
        join.onRef("digests.parent_id", "=", "items.parent_id").onRef("digests.position", "=", "items.position"),
      )
      .select(["items.parent_id", "items.position", "id", "digest", BODY_BYTES.as("bytes"), smallBody.as("body")])
      .where("items.parent_id", "in", parentIds(spans));
  }

  /** A session's next turn adds one link to the chain of the turn before, so it reads only that link. */
  private async chain(lastId: string): Promise<string[]> {
    const last = await this.db
      .selectFrom("responses")
      .select("previous_id")
      .where("id", "=", lastId)
      .executeTakeFirst();
    const previousId = last?.previous_id ?? "";
    const ids = this.chains.get(previousId)?.concat(lastId) ?? (await this.readChain(lastId));
    this.chains.delete(previousId);
    this.chains.set(lastId, ids);
    return ids;
  }

  /** The chain is ordered by its links and not by id, because the servers' clocks may differ. */
  private async readChain(lastId: string): Promise<string[]> {
    const rows = await this.db
      .withRecursive("chain(id, previous_id, depth)", (db) =>
        db
          .selectFrom("responses")
          .select(["id", "previous_id", sql<number>`0`.as("depth")])
          .where("id", "=", lastId)
          .unionAll(
            db
              .selectFrom("responses")
              .innerJoin("chain", "chain.previous_id", "responses.id")
              .select(["responses.id", "responses.previous_id", sql<number>`chain.depth + 1`.as("depth")]),
          ),
      )
      .selectFrom("chain")
      .select("id")
      .orderBy("depth", "desc")
      .execute();
    return rows.map(({ id }) => id);
  }

  /** A conversation gets copies of a response's items. Returns the position of the first copy from these responses. */
  private async firstCopy(conversationId: string, responses: Spans): Promise<number | undefined> {
    for (const batch of batches(responses, SPANS_PER_READ)) {
      const ids = this.db.selectFrom("items").select("id").where("parent_id", "in", parentIds(batch));
      const { position } = await this.db
        .selectFrom("items")
        // Without the sum, SQLite would walk the conversation from its start instead of looking the ids up.
        .select(sql<number | null>`min(position + 0)`.as("position"))
        .where("id", "in", ids)
        .where("parent_id", "=", conversationId)
        .executeTakeFirstOrThrow();
      if (position !== null) return position;
    }
    return undefined;
  }
}

/** Returns the part of a history that follows a place, in the given order. */
export function spansBeyond(spans: Spans, { parent_id, position }: Place, order: Order): Span[] {
  const index = spans.findIndex(({ parentId }) => parentId === parent_id);
  const span = { ...spans[index], parentId: parent_id };
  if (order === "asc") return [{ ...span, after: position }, ...spans.slice(index + 1)];
  return [...spans.slice(0, index), { ...span, before: position }];
}

const parentIds = (spans: Spans): string[] => spans.map(({ parentId }) => parentId);

const inOrder = (spans: Spans, order: Order): Spans => (order === "asc" ? spans : spans.toReversed());

/** Keeps the places that are in these spans. They follow the spans as given, and `order` within each. */
function arrange<Found extends Place>(places: Found[], spans: Spans, order: Order): Found[] {
  const groups = new Map(spans.map((span) => [span.parentId, { span, members: [] as Found[] }]));
  for (const place of places) {
    const group = groups.get(place.parent_id);
    if (group && contains(group.span, place)) group.members.push(place);
  }
  const direction = order === "asc" ? 1 : -1;
  return [...groups.values()].flatMap(({ members }) => members.sort((a, b) => direction * (a.position - b.position)));
}
