import { pipeline } from "node:stream/promises";
import express, { type Request, type Response, type Router } from "express";
import * as z from "zod";
import type { Requests } from "../http/requests.js";
import type { ModelRouter } from "../models/router.js";
import { SENDER_HEADER } from "../models/upstream.js";
import { upstreamErrors } from "../models/upstream-errors.js";
import { parse } from "../protocol/parse.js";

const routedBody = z.looseObject({ model: z.string().min(1) });

/**
 * Relays chat completions and embeddings, for programs that use one base URL for everything. It is mounted first, so
 * that it can also stop a request that loops because the upstream URL is Shellyard's own.
 */
export function passThroughRoutes(models: ModelRouter, requests: Requests): Router {
  const router = express.Router();
  router.use((request, _, next) =>
    next(request.get(SENDER_HEADER) === models.senderId ? upstreamErrors.loop() : undefined),
  );
  for (const path of ["/chat/completions", "/embeddings"])
    router.post(path, (request, response) =>
      requests.handle(response, (signal) => relay(models, path, request, response, signal)),
    );
  return router;
}

/** It does not retry, since the client's own SDK does. */
async function relay(
  models: ModelRouter,
  path: string,
  request: Request,
  response: Response,
  signal: AbortSignal,
): Promise<void> {
  const body = parse(routedBody, request.body);
  const { upstream, model } = models.route(body.model);
  signal.throwIfAborted();
  const reply = await upstream.post(path, { ...body, model }, signal);
  response.status(reply.status).setHeader("content-type", reply.headers.get("content-type") ?? "application/json");
  response.setHeader("cache-control", "no-cache").setHeader("x-accel-buffering", "no").flushHeaders();
  try {
    await pipeline(upstream.relay(reply), response, { end: false, signal });
  } catch (error) {
    throw upstream.interruption(error, signal);
  }
  response.end();
}
