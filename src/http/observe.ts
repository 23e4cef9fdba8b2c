import type { RequestHandler } from "express";
import type { Logger } from "pino";
import type { Authenticate } from "../access/authenticate.js";
import { OWNER_TENANT } from "../access/caller.js";
import type { Metrics } from "../metrics/metrics.js";
import { ApiError } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";

/** Gives each request an id, and puts its end in the log and the metrics. */
export function observe(log: Logger, metrics: Metrics): RequestHandler {
  return (request, response, next) => {
    const id = newId("request");
    const { method, path } = request;
    const startedAt = performance.now();
    response.setHeader("x-request-id", id);
    response.on("close", () => {
      const ms = performance.now() - startedAt;
      const status = response.writableFinished ? response.statusCode : "dropped";
      const isApi = (path.startsWith("/v1") || path === "/mcp") && !response.locals.isQuiet;
      log[isApi ? "info" : "debug"]({ request: id, status, ms: Math.round(ms) }, "%s %s", method, path);
      if (isApi) metrics.countRequest({ method, route: request.route?.path ?? "none", status }, ms);
    });
    next();
  };
}

/** They count all tenants' work, so they are for the operator's own keys. */
export const serveMetrics =
  (metrics: Metrics, authenticate: Authenticate): RequestHandler =>
  async (request, response) => {
    const { tenant } = await authenticate(request.headers, { admitsMonitor: true });
    if (tenant !== OWNER_TENANT)
      throw new ApiError(403, "forbidden", `Metrics need a key of the tenant '${OWNER_TENANT}'.`);
    response.type(metrics.contentType).end(await metrics.render());
  };
