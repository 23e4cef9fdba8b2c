import express, { type ErrorRequestHandler, type RequestHandler, type Router } from "express";
import type { Logger } from "pino";
import type { Authenticate } from "../access/authenticate.js";
import type { MemoryBudget } from "../access/memory-budget.js";
import type { RateLimits } from "../access/rate-limits.js";
import { atOwner, type OwnerOptions } from "../http/at-owner.js";
import { checkDisk } from "../http/check-disk.js";
import { jsonBody, parseJson, readBody } from "../http/json-body.js";
import type { RequestCounter } from "../http/observe.js";
import { reportError } from "../http/report-error.js";
import type { Answer } from "../http/route.js";
import { ApiError } from "../protocol/errors.js";
import { parse } from "../protocol/parse.js";
import type { DiskReserve } from "../store/data-dir/disk-reserve.js";
import { type Authenticated, authenticateByKey, authenticateBySignature, authenticateByToken } from "./callers.js";
import { UNSUPPORTED_ROUTES } from "./control/left-out.js";
import { SANDBOX_ROUTES } from "./control/sandbox-routes.js";
import { SNAPSHOT_ROUTES } from "./control/snapshot-routes.js";
import type { E2bDeps } from "./deps.js";
import { sendError } from "./errors.js";
import type { Call, ControlRoute, SandboxRoute } from "./route.js";
import { CONNECT_TYPE, unframe } from "./sandbox/connect.js";
import { FILESYSTEM_ROUTES } from "./sandbox/filesystem.js";
import { INTERPRETER_ROUTES } from "./sandbox/interpreter.js";
import { PROCESS_ROUTES } from "./sandbox/processes.js";
import { TRANSFER_ROUTES } from "./sandbox/transfers.js";
import { openSandbox } from "./sandboxes.js";

export interface E2bRouterOptions extends E2bDeps, OwnerOptions {
  authenticate: Authenticate;
  rateLimits: RateLimits;
  memory: MemoryBudget;
  disk: DiskReserve | undefined;
  metrics: RequestCounter;
  log: Logger;
}

const PREFIX = "/e2b";

const HEALTH: SandboxRoute = {
  method: "get",
  path: "/health",
  handle: async ({ response }) => void response.status(204).end(),
};

/** E2B's two services under one prefix: the control plane, and what each of its sandboxes serves. */
export function createE2bRouter(options: E2bRouterOptions): Router {
  const router = express.Router();
  const admit =
    (find: (request: express.Request) => Promise<Authenticated>): RequestHandler =>
    async (request, response, next) => {
      const memory = options.memory.reserve();
      response.on("close", () => memory.release());
      Object.assign(response.locals, { memory }, await find(request));
      next();
    };
  const serve = (answer: Answer) => atOwner(options, answer, (request) => request.res?.locals.containerId);

  for (const route of [...SANDBOX_ROUTES, ...SNAPSHOT_ROUTES, ...UNSUPPORTED_ROUTES]) {
    const handlers = [
      admit((request) => authenticateByKey(options, request)),
      jsonBody(options.settings.max_body_size, ["POST", "PUT"]),
    ];
    for (const path of route.paths)
      router[route.method](
        PREFIX + path,
        ...handlers,
        serve(answerControl(options, route)),
        renderError(options, true),
      );
  }
  for (const route of [HEALTH, ...PROCESS_ROUTES, ...FILESYSTEM_ROUTES, ...TRANSFER_ROUTES, ...INTERPRETER_ROUTES]) {
    const handlers = [serve(answerInSandbox(options, route)), renderError(options, false)];
    router[route.method](
      PREFIX + route.path,
      admit((request) => authenticateByToken(options, request, route.token ?? "commands")),
      ...handlers,
    );
    // The SDKs drop the prefix from a signed URL.
    if (TRANSFER_ROUTES.includes(route))
      router[route.method](
        route.path,
        onlyIfSigned,
        admit((request) => authenticateBySignature(options, request)),
        ...handlers,
      );
  }

  const unknown: RequestHandler = ({ method, path }) => {
    throw new ApiError(
      400,
      "unknown_url",
      `Shellyard does not have E2B's route ${method} ${path}. docs/guides/from-e2b.md lists what it has.`,
    );
  };
  return router.use(PREFIX, unknown, renderError(options, true));
}

const onlyIfSigned: RequestHandler = (request, _, next) => next(request.query.signature ? undefined : "route");

const toCall = (deps: E2bDeps, ...[request, response, signal]: Parameters<Answer>): Call => {
  const { caller, containerId } = response.locals;
  return { deps, caller, containerId, request, response, signal };
};

const answerControl =
  (options: E2bRouterOptions, route: ControlRoute): Answer =>
  async (request, response, signal) => {
    checkDisk(options.disk, route);
    const [status, body] = await route.handle(toCall(options, request, response, signal));
    if (body === undefined) response.status(status).end();
    else response.status(status).json(body);
  };

const answerInSandbox =
  (options: E2bRouterOptions, route: SandboxRoute): Answer =>
  async (request, response, signal) => {
    const call = toCall(options, request, response, signal);
    const container = await openSandbox(options, call.caller, call.containerId, signal);
    response.locals.container = container;
    const answer = await route.handle({
      ...call,
      container,
      async readBody(schema) {
        const bytes = await readBody(request, options.settings.max_body_size, response.locals.memory);
        return parse(schema, parseJson(request.is(CONNECT_TYPE) ? unframe(bytes) : bytes));
      },
    });
    // Connect's clients accept no charset after the type.
    if (answer !== undefined) response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
  };

const renderError =
  ({ log, metrics }: E2bRouterOptions, isControl: boolean): ErrorRequestHandler =>
  (thrown, request, response, _next) => {
    const state = response.locals.container?.state.type;
    sendError(request, response, reportError(thrown, log, metrics, response), {
      isControl,
      isGone: state === "ended" || state === "parked",
    });
  };
