import express, { type ErrorRequestHandler, type Express, type RequestHandler } from "express";
import type { Logger } from "pino";
import type { Authenticate } from "../access/authenticate.js";
import type { Caller } from "../access/caller.js";
import type { MemoryBudget } from "../access/memory-budget.js";
import { errors } from "../protocol/errors.js";
import { findMistakenFields } from "../protocol/mistaken-fields.js";
import { parse } from "../protocol/parse.js";
import type { LogWarning, Warning } from "../protocol/warnings.js";
import type { DiskReserve } from "../store/data-dir/disk-reserve.js";
import { atOwner, type OwnerOptions } from "./at-owner.js";
import { checkDisk } from "./check-disk.js";
import { consolePage } from "./console-page.js";
import type { CheckHost } from "./hosts.js";
import { jsonBody } from "./json-body.js";
import type { RequestCounter } from "./observe.js";
import { observe } from "./observe.js";
import { openApiDocument } from "./openapi.js";
import { reportError } from "./report-error.js";
import type { Answer, Route } from "./route.js";
import { dropIfStalled, serializePipelined } from "./stalled-clients.js";
import type { VirtualHosts } from "./virtual-hosts.js";
import { setWarningHeader } from "./warning-header.js";

export interface HttpAppOptions extends OwnerOptions {
  routes: Route[];
  /** Routes whose answers are another server's. */
  passThrough: RequestHandler;
  mcp: Answer;
  /** It has its own authentication and its own form of errors. */
  e2b: RequestHandler;
  authenticate: Authenticate;
  checkHost: CheckHost;
  previewHosts: VirtualHosts;
  maxBodySize: number;
  clientTimeoutMs: number;
  memory: MemoryBudget;
  disk: DiskReserve | undefined;
  /** Rejects with the reason while no command can run. */
  checkReady(): Promise<void>;
  metrics: RequestCounter;
  metricsRoute: RequestHandler;
  log: Logger;
  logWarning: LogWarning;
}

export function createHttpApp(app: Express, options: HttpAppOptions): Express {
  const { routes, passThrough, mcp, authenticate, checkHost, maxBodySize, checkReady, metrics, log } = options;
  app.use(serializePipelined, observe(log, metrics), dropIfStalled(options.clientTimeoutMs));
  app.use((request, response, next) => {
    if (!options.previewHosts.serves(request.headers.host)) return next();
    response.locals.isQuiet = true;
    return options.previewHosts.answer(request, response);
  });

  app.get("/healthz", (_, response) => void response.json({ status: "ok" }));
  app.get("/readyz", async (_, response) => {
    await checkReady();
    response.json({ status: "ready" });
  });
  app.use((request, _, next) => {
    checkHost(request.headers);
    next();
  });
  app.get("/openapi.json", (_, response) => void response.json(openApiDocument(routes)));

  const admit: RequestHandler = async (request, response, next) => {
    const memory = options.memory.reserve();
    response.locals.memory = memory;
    response.on("close", () => memory.release());
    response.locals.caller = await authenticate(request.headers);
    next();
  };
  app.all(
    "/mcp",
    admit,
    jsonBody(maxBodySize),
    atOwner(options, mcp, (request) => request.body?.params?.arguments?.container_id),
  );

  const api = express.Router();
  api.use(admit, jsonBody(maxBodySize), passThrough);
  for (const route of routes) {
    const handler = atOwner(options, serve(route, options), ({ params }) => params.container_id, route.isMonitoring);
    api[route.method](route.path.replace(/\{(\w+)\}/g, ":$1"), handler);
  }
  app.use("/v1", api);
  app.use(options.e2b);
  app.get("/metrics", options.metricsRoute);
  app.use(consolePage());

  app.use((request) => {
    throw errors.unknownRoute(request.method, request.path);
  });
  return app.use(renderError(log, metrics));
}

function serve(route: Route, { disk, logWarning }: HttpAppOptions): Answer {
  return async (request, response, signal) => {
    if (request.path.includes("%00")) throw errors.unknownRoute(request.method, request.baseUrl + request.path);
    checkDisk(disk, route);

    const caller: Caller = response.locals.caller;
    const isForm = route.form && request.is("multipart");
    const isStream = route.streams && request.is(route.streams);
    const body = route.body && !isForm && !isStream ? parse(route.body, request.body) : undefined;
    const query = route.query && parse(route.query, readBrackets(request.query));
    const warnings = route.body && body ? findMistakenFields(route.body, request.body) : [];
    for (const each of warnings) logWarning(each, { request: String(response.getHeader("x-request-id")) });
    setWarningHeader(response, warnings);

    const answer = await route.handle({
      warnings,
      caller,
      tenant: caller.tenant,
      params: request.params,
      body,
      query,
      signal,
      memory: response.locals.memory,
      request,
      response,
    });
    if (!answer) return;
    if ("warnings" in answer) setWarningHeader(response, answer.warnings as Warning[]);
    // Keep-alives may have sent the headers.
    if (!response.headersSent) response.setHeader("content-type", "application/json; charset=utf-8");
    response.end(JSON.stringify(answer));
  };
}

/** Clients spell a list in a query as `include[]=a` or as `include=a`, and an object as `metadata[key]=value`. */
function readBrackets(query: object): object {
  const entries = Object.entries(query);
  const pairs = entries.flatMap(([name, value]) =>
    /^metadata\[.+\]$/s.test(name) ? [[name.slice(9, -1), [value].flat().join()]] : [],
  );
  const fields = Object.fromEntries(entries.map(([name, value]) => [name.replace(/\[\]$/, ""), value]));
  return pairs.length > 0 ? { ...fields, metadata: Object.fromEntries(pairs) } : fields;
}

function renderError(log: Logger, metrics: RequestCounter): ErrorRequestHandler {
  return (thrown, _, response, _next) => {
    const error = reportError(thrown, log, metrics, response);
    if (response.writableEnded) return;
    if (response.headersSent) return void response.destroy();
    if (error.retryAfterSeconds) response.setHeader("retry-after", error.retryAfterSeconds);
    response.status(error.status).json({ error: error.body });
  };
}
