import type { SelectQueryBuilder } from "kysely";
import { sql } from "kysely";
import type { PageQuery } from "../protocol/common.js";

/** One page in the order of the ids, and one row more to tell whether another follows. */
export function paged<Db, Table extends keyof Db, Row>(
  query: SelectQueryBuilder<Db, Table, Row>,
  { limit, order, after }: PageQuery,
): Promise<Row[]> {
  const id = sql.ref("id");
  const rest = after === undefined ? query : query.where(id, order === "asc" ? ">" : "<", after);
  return rest
    .orderBy(id, order)
    .limit(limit + 1)
    .execute();
}

const ROWS_PER_PAGE = 100;

/** Yields the rows of one page after another, for a filter that the database cannot apply. */
export async function* allRows<Row extends { id: string }>(
  readPage: (page: PageQuery) => Promise<Row[]>,
  order: PageQuery["order"],
  after?: string,
): AsyncGenerator<Row> {
  for (let cursor = after; ; ) {
    const rows = await readPage({ limit: ROWS_PER_PAGE, order, after: cursor });
    yield* rows;
    if (rows.length <= ROWS_PER_PAGE) return;
    cursor = rows.at(-1)?.id;
  }
}

const ROWS_PER_STATEMENT = 500;

/** A statement takes a limited number of parameters. */
export function* batches<Row>(rows: readonly Row[], size = ROWS_PER_STATEMENT): Generator<Row[]> {
  for (let start = 0; start < rows.length; start += size) yield rows.slice(start, start + size);
}
