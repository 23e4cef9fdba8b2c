import type { RequestHandler } from "express";
import type { Authenticate } from "../access/authenticate.js";
import { OWNER_TENANT } from "../access/caller.js";
import { ApiError } from "../protocol/errors.js";
import type { Metrics } from "./metrics.js";

/** Metrics count the work of all tenants, so only the operator's own keys may read them. */
export const serveMetrics =
  (metrics: Metrics, authenticate: Authenticate): RequestHandler =>
  async (request, response) => {
    const { tenant } = await authenticate(request.headers, { admitsMonitor: true });
    if (tenant !== OWNER_TENANT)
      throw new ApiError(403, "forbidden", `Metrics need a key of the tenant '${OWNER_TENANT}'.`);
    response.type(metrics.contentType).end(await metrics.render());
  };
