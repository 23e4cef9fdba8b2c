import * as z from "zod";
import { LITERAL } from "./literal.js";
import { exactNames, findRoute, namePatterns } from "./routes.js";
import type { Upstream } from "./upstream.js";

export interface ListedModel {
  id: string;
  object: "model";
  created: number;
  owned_by: string;
}

const entries = z.array(z.object({ id: z.string(), created: z.number().catch(0) }));
const upstreamList = z.union([z.object({ data: entries }).transform((list) => list.data), entries]);

/** Every name that would be routed somewhere. An upstream that does not answer adds only its configured names. */
export async function listModels(upstreams: Upstream[]): Promise<ListedModel[]> {
  const lists = await Promise.all(
    upstreams.map(async (upstream) => {
      const { settings } = upstream;
      const answer = namePatterns(settings).length > 0 ? await upstream.lookUp("models") : undefined;
      return [...exactNames(settings).map((id) => ({ id, created: 0 })), ...(upstreamList.safeParse(answer).data ?? [])]
        .filter(({ id }) => id !== LITERAL && findRoute(upstreams, id)?.upstream === upstream)
        .map(({ id, created }): ListedModel => ({ id, object: "model", created, owned_by: settings.name }));
    }),
  );
  const byId = new Map(lists.flat().map((model) => [model.id, model]));
  return [{ id: LITERAL, object: "model", created: 0, owned_by: "shellyard" }, ...byId.values()];
}
