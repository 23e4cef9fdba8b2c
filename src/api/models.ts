import * as z from "zod";
import { type Route, route } from "../http/route.js";
import type { ModelRouter } from "../models/router.js";
import { errors } from "../protocol/errors.js";

const model = z.object({ id: z.string(), object: z.literal("model"), created: z.int(), owned_by: z.string() });

export const modelRoutes = (models: ModelRouter): Route[] => [
  route({
    method: "get",
    path: "/models",
    summary: "List the built-in model and those of the upstreams",
    returns: z.object({ object: z.literal("list"), data: z.array(model) }),
    handle: async () => ({ object: "list" as const, data: await models.list() }),
  }),
  route({
    method: "get",
    path: "/models/{model}",
    summary: "Retrieve a model",
    returns: model,
    async handle({ params }) {
      const found = (await models.list()).find(({ id }) => id === params.model);
      if (!found) throw errors.notFound("Model", params.model);
      return found;
    },
  }),
];
