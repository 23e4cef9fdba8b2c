import { setImmediate as nextTurn } from "node:timers/promises";
import { sql } from "kysely";
import type { CommandOutput } from "../protocol/exec.js";
import type { Item } from "../protocol/responses/items.js";
import { isUnfinished } from "../protocol/responses/items.js";
import { isRunning, type ListResponsesQuery, type ResponseObject } from "../protocol/responses/responses.js";
import type { StreamEvent } from "../protocol/responses/stream-events.js";
import { writeWithBackgroundRetry } from "../util/background-retry.js";
import { appendToConversation } from "./conversation-store.js";
import { EventStore } from "./event-store.js";
import { type BeforeRead, BODY_BYTES, putItems, toItem } from "./item-store.js";
import { paged } from "./paging.js";
import type { CommandOutputRow, Database, ResponseRow } from "./tables.js";

export interface StoredResponse {
  tenant: string;
  containerId: string | null;
  response: ResponseObject;
}

export type RunningResponse = Pick<ResponseRow, "id" | "tenant" | "owner" | "container_id">;

/** Output is placed after any input, whose length a later write need not know. */
export const FIRST_OUTPUT_POSITION = 1_000_000_000;

const PURGE_BATCH = 200;
const ITEMS_PER_TRANSACTION = 500;

const TOTAL_BYTES = sql<number>`coalesce(sum(${BODY_BYTES}), 0)`.as("bytes");

const toColumns = (response: ResponseObject) => ({
  // A background response with `store: false` is kept for its client to poll, and is not listed.
  status: response.store ? response.status : null,
  body: JSON.stringify({ ...response, output: [] }),
});

export class ResponseStore {
  constructor(
    private readonly db: Database,
    private readonly serverId: string,
  ) {}

  async insert(
    row: Omit<ResponseRow, "id" | "status" | "body" | "previous_id" | "owner">,
    response: ResponseObject,
    input: Item[],
  ): Promise<void> {
    const { id, previous_response_id: previous_id } = response;
    const first = { parent_id: id, tenant: row.tenant, side: "input" } as const;
    await this.db.transaction().execute(async (db) => {
      await db
        .insertInto("responses")
        .values({ ...row, id, previous_id, owner: this.serverId, ...toColumns(response) })
        .execute();
      await putItems(db, { ...first, position: 0 }, input.slice(0, ITEMS_PER_TRANSACTION));
    });
    // A transaction holds SQLite's one connection, so the rest of a long input follows outside it.
    try {
      await putItems(this.db, { ...first, position: ITEMS_PER_TRANSACTION }, input.slice(ITEMS_PER_TRANSACTION));
    } catch (error) {
      writeWithBackgroundRetry(() => this.erase([id])).catch(() => {});
      throw error;
    }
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
      .set(toColumns(response))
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
        .set({ ...toColumns(response), owner: null })
        .where((is) => is.and({ id, owner: this.serverId }))
        .executeTakeFirst();
      if (numUpdatedRows > 0) await new EventStore(db).add(id, events);
      // The response has already ended, perhaps by a peer that took this server for dead.
      else if (await db.selectFrom("responses").select("id").where("id", "=", id).executeTakeFirst()) return;
      if (response.conversation) await appendToConversation(db, tenant, response.conversation.id, forConversation);
    });
  }

  /** Resolves with a response whose `output` is empty. `withOutput` fills it in. */
  async find(tenant: string, id: string): Promise<StoredResponse | undefined> {
    const row = await this.db
      .selectFrom("responses")
      .selectAll()
      .where((is) => is.and({ tenant, id }))
      .where("expires_at", ">", Date.now())
      .executeTakeFirst();
    return row && toStored(row);
  }

  listIds(tenant: string, { container, status, ...page }: ListResponsesQuery): Promise<{ id: string }[]> {
    const matching = this.db
      .selectFrom("responses")
      .select("id")
      .where((is) => is.and({ tenant, status, container_id: container }))
      .where("status", "is not", null)
      .where("expires_at", ">", Date.now());
    return paged(matching, page);
  }

  async withOutput(response: ResponseObject, beforeRead?: BeforeRead): Promise<ResponseObject> {
    // These are read first, because the end of their call moves them into its item.
    const finished = isRunning(response) ? await this.readCommandOutputs(response.id, beforeRead) : [];
    const items = this.db
      .selectFrom("items")
      .where("parent_id", "=", response.id)
      .where("position", ">=", FIRST_OUTPUT_POSITION);
    await beforeRead?.((await items.select(TOTAL_BYTES).executeTakeFirstOrThrow()).bytes);
    const output = (await items.select("body").orderBy("position").execute()).map(toItem);

    const last = output.at(-1);
    if (last?.type === "shell_call_output" && last.id === finished[0]?.item_id && isUnfinished(last))
      for (const { command_index, body } of finished) last.output[command_index] = JSON.parse(body);
    return { ...response, output };
  }

  /** Stores one command's output by itself. Writing its call's item again for each command would be quadratic. */
  async addCommandOutput(
    response_id: string,
    item_id: string,
    command_index: number,
    output: CommandOutput,
  ): Promise<void> {
    await this.db
      .insertInto("command_outputs")
      .values({ response_id, item_id, command_index, body: JSON.stringify(output) })
      .execute();
  }

  /** Call it once the call's item holds them. */
  async deleteCommandOutputs(responseId: string): Promise<void> {
    await this.db.deleteFrom("command_outputs").where("response_id", "=", responseId).execute();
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
    return row && { ...toStored(row), response: await this.withOutput(JSON.parse(row.body)) };
  }

  async expire(id: string, at: number): Promise<void> {
    await this.db.updateTable("responses").set({ expires_at: at }).where("id", "=", id).execute();
  }

  /** An expired response is hidden at once. It is erased when no later response needs it as history. */
  async purge(now: number): Promise<void> {
    for (;;) {
      let rows = await this.selectErasable(now).limit(PURGE_BATCH).execute();
      if (rows.length === 0) return;
      // Follow each chain back by its links. Searching again for every link would take quadratic time.
      while (rows.length > 0) {
        await this.erase(rows.map(({ id }) => id));
        const previousIds = rows.flatMap(({ previous_id }) => previous_id ?? []);
        rows = previousIds.length > 0 ? await this.selectErasable(now).where("id", "in", previousIds).execute() : [];
      }
    }
  }

  private selectErasable(now: number) {
    return this.db
      .selectFrom("responses")
      .select(["id", "previous_id"])
      .where("expires_at", "<", now)
      .where("owner", "is", null)
      .where(({ not, exists, selectFrom }) =>
        not(
          exists(selectFrom("responses as next").select("next.id").whereRef("next.previous_id", "=", "responses.id")),
        ),
      );
  }

  private async erase(ids: string[]): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db.deleteFrom("items").where("parent_id", "in", ids).execute();
      await db.deleteFrom("responses").where("id", "in", ids).execute();
    });
    await nextTurn();
  }

  private async readCommandOutputs(responseId: string, beforeRead?: BeforeRead): Promise<CommandOutputRow[]> {
    const outputs = this.db.selectFrom("command_outputs").where("response_id", "=", responseId);
    await beforeRead?.((await outputs.select(TOTAL_BYTES).executeTakeFirstOrThrow()).bytes);
    return outputs.selectAll().orderBy("command_index").execute();
  }

  private selectRunning() {
    return this.db
      .selectFrom("responses")
      .select(["id", "tenant", "owner", "container_id"])
      .where("owner", "is not", null);
  }
}

const toStored = ({ tenant, container_id, body }: ResponseRow): StoredResponse => ({
  tenant,
  containerId: container_id,
  response: JSON.parse(body),
});
