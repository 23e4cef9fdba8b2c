import { sql } from "kysely";
import type { Item } from "../protocol/items.js";
import type { ResponseObject } from "../protocol/responses.js";
import type { StreamEvent } from "../protocol/stream-events.js";
import { appendToConversation } from "./conversation-store.js";
import { putItems, toItem } from "./item-store.js";
import { batches } from "./paging.js";
import type { Database, ResponseRow } from "./tables.js";

export interface StoredResponse {
  tenant: string;
  containerId: string | null;
  response: ResponseObject;
}

export type RunningResponse = Pick<ResponseRow, "id" | "tenant" | "owner" | "container_id">;

/** Output is placed after any input, whose length a later write need not know. */
const FIRST_OUTPUT_POSITION = 1_000_000_000;

/** The most that the column holds on PostgreSQL, which refuses to compare it with more. */
const LAST_SEQUENCE_NUMBER = 2 ** 31 - 1;
const PURGE_BATCH = 200;

const toBody = (response: ResponseObject): string => JSON.stringify({ ...response, output: [] });

export class ResponseStore {
  constructor(
    private readonly db: Database,
    private readonly serverId: string,
  ) {}

  async insert(
    row: Omit<ResponseRow, "id" | "body" | "previous_id" | "owner">,
    response: ResponseObject,
    input: Item[],
  ): Promise<void> {
    const { id, previous_response_id: previous_id } = response;
    await this.db.transaction().execute(async (db) => {
      await db
        .insertInto("responses")
        .values({ ...row, id, previous_id, owner: this.serverId, body: toBody(response) })
        .execute();
      await putItems(db, { parent_id: id, tenant: row.tenant, side: "input", position: 0 }, input);
    });
  }

  putOutput(tenant: string, responseId: string, firstIndex: number, items: Item[]): Promise<void> {
    return putItems(
      this.db,
      { parent_id: responseId, tenant, side: "output", position: FIRST_OUTPUT_POSITION + firstIndex },
      items,
    );
  }

  async readInput(id: string): Promise<Item[]> {
    const rows = await this.db
      .selectFrom("items")
      .select("body")
      .where((is) => is.and({ parent_id: id, side: "input" }))
      .orderBy("position")
      .execute();
    return rows.map(toItem);
  }

  async update(response: ResponseObject): Promise<void> {
    await this.db
      .updateTable("responses")
      .set({ body: toBody(response) })
      .where((is) => is.and({ id: response.id, owner: this.serverId }))
      .execute();
  }

  /** The ending, the last events and the conversation's new items are stored together or not at all. */
  async finish(
    tenant: string,
    response: ResponseObject,
    events: StreamEvent[],
    forConversation: Item[],
  ): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      const { id } = response;
      const { numUpdatedRows } = await db
        .updateTable("responses")
        .set({ body: toBody(response), owner: null })
        .where((is) => is.and({ id, owner: this.serverId }))
        .executeTakeFirst();
      if (numUpdatedRows > 0) await new ResponseStore(db, this.serverId).addEvents(id, events);
      // The response has already ended, perhaps by a peer that took this server for dead.
      else if (await db.selectFrom("responses").select("id").where("id", "=", id).executeTakeFirst()) return;
      if (response.conversation) await appendToConversation(db, tenant, response.conversation.id, forConversation);
    });
  }

  async find(tenant: string, id: string): Promise<StoredResponse | undefined> {
    const row = await this.db
      .selectFrom("responses")
      .selectAll()
      .where((is) => is.and({ tenant, id }))
      .where("expires_at", ">", Date.now())
      .executeTakeFirst();
    return row && this.load(row);
  }

  running(): Promise<RunningResponse[]> {
    return this.selectRunning().execute();
  }

  findRunning(tenant: string, id: string): Promise<RunningResponse | undefined> {
    return this.selectRunning()
      .where((is) => is.and({ tenant, id }))
      .executeTakeFirst();
  }

  /** Takes a response over from its owner. If several servers try, only one succeeds. */
  async claim({ id, owner }: RunningResponse): Promise<StoredResponse | undefined> {
    const row = await this.db
      .updateTable("responses")
      .set({ owner: this.serverId })
      .where((is) => is.and({ id, owner }))
      .returningAll()
      .executeTakeFirst();
    return row && this.load(row);
  }

  /** The input and output of a response and of all before it, oldest first, and the first of those responses. */
  async chain(id: string): Promise<{ items: Item[]; first: ResponseObject }> {
    const withChain = this.db.withRecursive("chain(id, previous_id, depth)", (db) =>
      db
        .selectFrom("responses")
        .select(["id", "previous_id", sql<number>`0`.as("depth")])
        .where("id", "=", id)
        .unionAll(
          db
            .selectFrom("responses")
            .innerJoin("chain", "chain.previous_id", "responses.id")
            .select(["responses.id", "responses.previous_id", sql<number>`chain.depth + 1`.as("depth")]),
        ),
    );
    // The chain is ordered by its links and not by id, because the servers' clocks may differ.
    const oldestFirst = withChain.selectFrom("chain").orderBy("depth", "desc");
    const rows = await oldestFirst
      .innerJoin("items", "items.parent_id", "chain.id")
      .select("body")
      .orderBy("position")
      .execute();
    const first = await oldestFirst
      .innerJoin("responses", "responses.id", "chain.id")
      .select("body")
      .limit(1)
      .executeTakeFirstOrThrow();
    return { items: rows.map(toItem), first: JSON.parse(first.body) };
  }

  async addEvents(responseId: string, events: StreamEvent[]): Promise<void> {
    const rows = events.map((event) => ({
      response_id: responseId,
      sequence_number: event.sequence_number,
      body: JSON.stringify(event),
    }));
    for (const batch of batches(rows))
      await this.db
        .insertInto("events")
        .values(batch)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
  }

  async events(
    responseId: string,
    after: number,
    limit: number,
    order: "asc" | "desc" = "asc",
  ): Promise<StreamEvent[]> {
    const rows = await this.db
      .selectFrom("events")
      .select("body")
      .where("response_id", "=", responseId)
      .where("sequence_number", ">", Math.min(after, LAST_SEQUENCE_NUMBER))
      .orderBy("sequence_number", order)
      .limit(limit)
      .execute();
    return rows.map(({ body }) => JSON.parse(body));
  }

  async expire(id: string, at: number): Promise<void> {
    await this.db.updateTable("responses").set({ expires_at: at }).where("id", "=", id).execute();
  }

  /** An expired response is hidden at once. It is erased when no later response needs it as history. */
  async purge(now: number): Promise<void> {
    for (;;) {
      const rows = await this.db
        .selectFrom("responses")
        .select("id")
        .where("expires_at", "<", now)
        .where("owner", "is", null)
        .where(({ not, exists, selectFrom }) =>
          not(
            exists(selectFrom("responses as next").select("next.id").whereRef("next.previous_id", "=", "responses.id")),
          ),
        )
        .limit(PURGE_BATCH)
        .execute();
      if (rows.length === 0) return;
      const ids = rows.map(({ id }) => id);
      await this.db.transaction().execute(async (db) => {
        await db.deleteFrom("items").where("parent_id", "in", ids).execute();
        await db.deleteFrom("responses").where("id", "in", ids).execute();
      });
      await new Promise(setImmediate);
    }
  }

  private selectRunning() {
    return this.db
      .selectFrom("responses")
      .select(["id", "tenant", "owner", "container_id"])
      .where("owner", "is not", null);
  }

  private async load(row: ResponseRow): Promise<StoredResponse> {
    const output = await this.db
      .selectFrom("items")
      .select("body")
      .where("parent_id", "=", row.id)
      .where("position", ">=", FIRST_OUTPUT_POSITION)
      .orderBy("position")
      .execute();
    return {
      tenant: row.tenant,
      containerId: row.container_id,
      response: { ...JSON.parse(row.body), output: output.map(toItem) },
    };
  }
}
