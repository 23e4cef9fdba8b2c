import type { RequestHandler } from "express";
import type { Logger } from "pino";
import type { ApiError } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";

/** What this layer reports to the metrics. */
export interface RequestCounter {
  countRequest(labels: { method: string; route: string; status: number | string }, ms: number): void;
  countError(error: ApiError): void;
}

/** Gives each request an id, and puts its end in the log and the metrics. */
export function observe(log: Logger, metrics: RequestCounter): RequestHandler {
  return (request, response, next) => {
    const id = newId("request");
    const { method, path } = request;
    const startedAt = performance.now();
    response.setHeader("x-request-id", id);
    response.on("close", () => {
      const ms = performance.now() - startedAt;
      const status = response.writableFinished ? response.statusCode : "dropped";
      const isApi = (path.startsWith("/v1") || path.startsWith("/e2b/") || path === "/mcp") && !response.locals.isQuiet;
      log[isApi ? "info" : "debug"]({ request: id, status, ms: Math.round(ms) }, "%s %s", method, path);
      if (isApi) metrics.countRequest({ method, route: request.route?.path ?? "none", status }, ms);
    });
    next();
  };
}
