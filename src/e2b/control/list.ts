import { unescape as decode } from "node:querystring";
import * as z from "zod";
import type { PageQuery } from "../../protocol/common.js";
import { parse } from "../../protocol/parse.js";
import { allRows } from "../../store/paging.js";
import type { Call } from "../route.js";
import { CONTAINER_NAME, toSandboxRow } from "../sandboxes.js";
import { pageQuery, takePage } from "./pages.js";
import { toInfo } from "./present.js";
import { withoutDefaultTag } from "./templates.js";

const listQuery = pageQuery.extend({
  /** The SDKs encode each key and value, and then the pairs as a query of their own. */
  metadata: z
    .string()
    .default("")
    .transform((text) =>
      Object.fromEntries([...new URLSearchParams(text)].map((pair) => pair.map((part) => decode(part)))),
    ),
  state: z.preprocess(
    (given) => given && [given].flat().join().split(","),
    z.array(z.enum(["running", "paused"])).optional(),
  ),
  template: z.string().transform(withoutDefaultTag).optional(),
  startedAfter: z.coerce.date().optional(),
  order: z.enum(["asc", "desc"]).default("desc"),
});

export function listSandboxes(call: Call) {
  const { deps, caller, request, response } = call;
  const { metadata, state, template, startedAfter, order, limit, nextToken } = parse(listQuery, request.query);
  const readPage = (page: PageQuery) =>
    deps.store.containers.list(caller.tenant, { ...page, name: CONTAINER_NAME, status: "running", metadata });

  return takePage(allRows(readPage, order, nextToken), limit, response, (stored) => {
    const row = toSandboxRow(deps, stored);
    const info = row && toInfo(call, row);
    const matches =
      info &&
      (!state || state.some((each) => each === info.state)) &&
      (!template || template === info.templateID) &&
      (!startedAfter || info.startedAt >= startedAfter);
    return matches ? info : undefined;
  });
}
