import { once } from "node:events";
import { createServer, type Server as HttpServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { createAuthenticator } from "../access/authenticate.js";
import { owner } from "../access/caller.js";
import { findOwnerKey, makeOwnerKey, type OwnerKey } from "../access/owner-key.js";
import { RateLimits } from "../access/rate-limits.js";
import { passThroughRoutes } from "../api/pass-through.js";
import { portUpgrade } from "../api/port-upgrade.js";
import { PreviewGateway } from "../api/previews/gateway.js";
import { attachUpgrade } from "../api/processes/attach-upgrade.js";
import { responsesUpgrade } from "../api/websocket/responses-upgrade.js";
import { createE2bRouter } from "../e2b/router.js";
import { createHttpApp } from "../http/app.js";
import { createExpress, type Express } from "../http/express.js";
import { createHostChecker } from "../http/hosts.js";
import { reportError } from "../http/report-error.js";
import { Requests } from "../http/requests.js";
import { serveUpgrades } from "../http/upgrades.js";
import { mcpEndpoint } from "../mcp/http-endpoint.js";
import { Metrics } from "../metrics/metrics.js";
import { serveMetrics } from "../metrics/metrics-route.js";
import type { ModelRouter } from "../models/router.js";
import { defaultAdvertiseUrl } from "../peers/address.js";
import { localBaseUrl } from "../protocol/addresses.js";
import { errors, toApiError } from "../protocol/errors.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import { codeOf, messageOf } from "../util/errors.js";
import { waitAtMost } from "../util/signals.js";
import { drain } from "./drain.js";
import { type App, buildApp } from "./open.js";
import type { AppOptions } from "./options.js";
import { createRoutes } from "./routes.js";

/** This type is public, so it must not lead to `App`, whose types need packages that are bundled and not installed. */
export interface Server {
  runtime: Runtime;
  models: ModelRouter;
  /** Rejects if a sandbox on Kubernetes can reach another pod, or be reached by one. */
  checkIsolation(): Promise<void>;
  /** What a client sets as its base URL. */
  baseUrl: string;
  apiKey: OwnerKey;
  /** Resolves, with the reason, if other servers have taken over from this one. The process must then end at once. */
  leaseLost: Promise<string>;
  /** Ends what is running. Containers stay, for the next server on the same data folder. */
  close(): Promise<void>;
}

/** Longer than clients keep an idle connection, so that none sends on one that is being closed. */
const KEEP_ALIVE_MS = 125_000;

export function startServer(settings: Settings, options: Omit<AppOptions, "host"> = {}): Promise<Server> {
  return start(settings, options).catch((cause) => {
    if (toApiError(cause).code !== "storage_full") throw cause;
    throw new Error(`The disk that holds ${settings.data_dir} is full. Free some space on it, and start again.`, {
      cause,
    });
  });
}

async function start(settings: Settings, options: Omit<AppOptions, "host">): Promise<Server> {
  // A server never runs commands on its host, whatever it is passed.
  const app = await buildApp(settings, { ...options, host: undefined });
  // Uploads can be slow and large, so a request has no overall time limit. `dropIfStalled` ends one that stops.
  const { express, ...classes } = createExpress();
  const http = createServer({ ...classes, keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: 0, headersTimeout: 60_000 });
  if (options.unref) http.unref().on("connection", (socket) => socket.unref());
  try {
    return await serve(app, http, express);
  } catch (error) {
    http.close().closeAllConnections();
    await app.close();
    throw error;
  }
}

async function serve(app: App, http: HttpServer, express: Express): Promise<Server> {
  const { settings, models, responses, activeResponses, containers, servers, peers, runtime, pool, store, log } = app;
  const port = await listen(http, settings);
  // Requests that arrive while the server is starting are held until it has started.
  const early: Parameters<RequestListener>[] = [];
  http.on("request", (...request) => early.push(request));
  await app.start(settings.advertise_url ?? defaultAdvertiseUrl(settings.host, port));
  const baseUrl = localBaseUrl(settings.host, port);
  // A new key is shown once, so it is made only when nothing else can fail.
  const apiKey = findOwnerKey(settings) ?? (await makeOwnerKey(settings));

  const rateLimits = new RateLimits(store.isShared ? store.rates : undefined);
  const access = {
    authenticate: createAuthenticator(apiKey.value, owner(settings), { ...app, rateLimits }),
    checkHost: createHostChecker(settings),
    previewHosts: new PreviewGateway(app.previews, settings, log),
    maxBodySize: settings.max_body_size,
    clientTimeoutMs: settings.client_timeout_ms,
    memory: app.memory,
    disk: app.disk,
    logWarning: app.logWarning,
  };
  const requests = new Requests();
  const checkReady = async () => {
    if (servers.isStopping) throw errors.notReady("This server is stopping.");
    if (app.disk?.hasRoom === false) throw errors.notReady(errors.storageFull().message);
    await servers.peers();
    // On a full cluster no new sandbox can start, but the server must stay ready for those that are running.
    await (servers.hasPeers && containers.running.length > 0 ? runtime.describe() : pool.checkReady());
  };
  const metrics = new Metrics(app);
  const serving = { owned: containers.owned, peers, servers, requests, metrics };
  const listener = createHttpApp(express, {
    ...access,
    routes: createRoutes(app),
    passThrough: passThroughRoutes(models, requests),
    mcp: mcpEndpoint(app),
    e2b: createE2bRouter({ ...app, ...access, ...serving, rateLimits }),
    ...serving,
    metricsRoute: serveMetrics(metrics, access.authenticate),
    log,
    checkReady,
  });
  http.removeAllListeners("request").on("request", listener);
  for (const request of early) listener(...request);
  const report = (thrown: unknown) => reportError(thrown, log, metrics);
  const upgrades = [
    portUpgrade({ ...access, containers, peers }),
    responsesUpgrade({ ...access, responses, peers, report }),
    attachUpgrade({ ...app, ...access, report }),
  ];
  serveUpgrades(http, upgrades, { ...access, report });

  const close = async () => {
    // With peers, keep listening: they still forward requests for what this server owns.
    if (!servers.hasPeers) http.close();
    await drain(app, requests);
    http.close();
    requests.abortAll(errors.cutOff());
    await waitAtMost(Promise.all([activeResponses.stopAll(), requests.settled()]));
    for (const upgrade of upgrades) upgrade.close?.();
    await new Promise(setImmediate);
    http.closeAllConnections();
    await app.close();
  };
  return {
    baseUrl,
    apiKey,
    runtime,
    models,
    checkIsolation: app.checkIsolation,
    leaseLost: app.leaseLost,
    close,
  };
}

async function listen(http: HttpServer, { host, port }: Settings): Promise<number> {
  await once(http.listen(port, host), "listening").catch((error) => {
    const reason = codeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
    throw new Error(`Cannot listen on port ${port} of ${host}: ${reason}. Change SHELLYARD_PORT or SHELLYARD_HOST.`);
  });
  return (http.address() as AddressInfo).port;
}
