import type { Response } from "express";
import * as z from "zod";
import { objectId } from "../../protocol/common.js";

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(100).default(100),
  nextToken: objectId.optional(),
});

/** Takes a page of the entries that `select` keeps. If another follows, a header holds the id that it comes after. */
export async function takePage<Entry extends { id: string }, Selected>(
  entries: AsyncIterable<Entry>,
  limit: number,
  response: Response,
  select: (entry: Entry) => Selected | undefined,
): Promise<Selected[]> {
  const page: Selected[] = [];
  let lastId = "";
  for await (const entry of entries) {
    const selected = select(entry);
    if (selected === undefined) continue;
    if (page.length === limit) {
      response.setHeader("x-next-token", lastId);
      break;
    }
    page.push(selected);
    lastId = entry.id;
  }
  return page;
}
