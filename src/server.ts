import { once } from "node:events";
import { createServer, type Server as HttpServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { destination, type Logger, pino } from "pino";
import { type ApiKey, authenticator, provideApiKey } from "./access/api-key.js";
import { Idempotency } from "./access/idempotency.js";
import { expireIdle, reconcile } from "./containers/chores.js";
import { defaultSpec } from "./containers/config.js";
import { Containers } from "./containers/containers.js";
import { ContainerFiles } from "./containers/files.js";
import { Provisions } from "./containers/provisions.js";
import { Sweeper } from "./containers/sweeper.js";
import { createApp } from "./http/app.js";

import { passThroughRoutes } from "./http/pass-through.js";

import { Requests } from "./http/requests.js";
import { containerFileRoutes } from "./http/routes/container-files.js";
import { containerRoutes } from "./http/routes/containers.js";
import { conversationRoutes } from "./http/routes/conversations.js";
import { execRoute } from "./http/routes/exec.js";
import { fileRoutes, oneFile } from "./http/routes/files.js";
import { modelRoutes } from "./http/routes/models.js";
import { responseRoutes } from "./http/routes/responses.js";
import { skillRoutes } from "./http/routes/skills.js";
import { serveWebSockets } from "./http/websocket.js";
import { ModelRouter } from "./models/router.js";
import { codeOf, errors, messageOf } from "./protocol/errors.js";
import { Attachments } from "./responses/attachments.js";
import { Conversations } from "./responses/conversations.js";
import { failAbandoned } from "./responses/recovery.js";
import { Responses } from "./responses/responses.js";
import { DockerRuntime } from "./sandbox/docker/docker-runtime.js";
import { Engine, resolveEndpoint } from "./sandbox/docker/engine.js";
import { Pool } from "./sandbox/pool.js";
import type { Runtime } from "./sandbox/runtime.js";
import type { Settings } from "./settings/schema.js";
import { openStore, type Store } from "./store/store.js";
import { Files } from "./uploads/files.js";
import { uploadPurger } from "./uploads/purge.js";
import { Skills } from "./uploads/skills.js";

export { keyFile } from "./access/api-key.js";

export interface ServerOptions {
  log?: Logger;
  /** Told of image builds and pulls. They are logged if this is absent. */
  onProgress?: (line: string) => void;
}

export interface Server {
  /** What a client sets as its base URL. */
  baseUrl: string;
  apiKey: ApiKey;
  runtime: Runtime;
  models: ModelRouter;
  /** Ends what is running. Containers stay, for the next server on the same data folder. */
  close(): Promise<void>;
}

/** How long running requests may go on after a stop is asked for, and then how long they have to report their end. */
const DRAIN_MS = 3000;

/** Longer than clients keep an idle connection, so that none sends on one that is being closed. */
const KEEP_ALIVE_MS = 125_000;

/** The one place where everything is built and wired. */
export async function startServer(settings: Settings, options: ServerOptions = {}): Promise<Server> {
  const store = await openStore(settings.data_dir);
  try {
    return await serve(settings, store, options);
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function serve(settings: Settings, store: Store, options: ServerOptions): Promise<Server> {
  const log =
    options.log ??
    pino(
      { level: settings.log_level, base: null },
      destination(2).on("error", () => {}),
    );
  const runtime = new DockerRuntime({
    engine: new Engine(resolveEndpoint(process.env)),
    installationId: store.installationId,
    buildNetwork: settings.build_network,
    onProgress: options.onProgress ?? ((line) => log.info(line)),
    log,
  });
  const pool = new Pool({ runtime, log, spec: defaultSpec(settings), size: settings.pool_size });
  const containers = new Containers({ settings, store, runtime, pool });
  const models = new ModelRouter(settings);
  const files = new Files(store);
  const skills = new Skills(store);
  const containerFiles = new ContainerFiles(store.containers);
  const provisions = new Provisions(files, skills, containerFiles);
  const attachments = new Attachments({ files, containerFiles, provisions, log });
  const responses = new Responses({ settings, store, containers, provisions, models, attachments, log });
  const idempotency = new Idempotency(store.idempotency);

  await containers.adopt();
  await failAbandoned(store);

  const apiKey = provideApiKey(settings);
  const access = { authenticate: authenticator(apiKey), maxBodySize: settings.max_body_size };
  const requests = new Requests();
  const routes = [
    execRoute(containers, idempotency, settings),
    ...responseRoutes(responses, idempotency),
    ...containerRoutes(containers, provisions, idempotency),
    ...containerFileRoutes(containers, containerFiles, provisions, oneFile(store.blobs, settings)),
    ...fileRoutes(files, oneFile(store.blobs, settings), idempotency),
    ...skillRoutes(skills, store.blobs, idempotency),
    ...conversationRoutes(new Conversations(store), idempotency),
    ...modelRoutes(models),
  ];
  const app = createApp({
    ...access,
    routes,
    passThrough: passThroughRoutes(models),
    requests,
    log,
    checkReady: () => pool.checkReady(),
  });
  // Uploads can be slow and large, so a request has no overall time limit.
  const http = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: 0, headersTimeout: 60_000 }, app);
  const closeWebSockets = serveWebSockets(http, { ...access, responses });
  const baseUrl = await listen(http, settings);

  const sweeper = new Sweeper(
    {
      pool: () => pool.maintain(),
      expiry: () => expireIdle(containers),
      engine: () => reconcile(containers, pool, runtime),
      uploads: uploadPurger(store),
      async retention() {
        for (const table of [store.containers, store.responses, store.items, store.idempotency])
          await table.purge(Date.now());
      },
    },
    settings.sweep_interval_ms,
    log,
  );

  const briefly = (work: Promise<unknown>) => Promise.race([work, sleep(DRAIN_MS, undefined, { ref: false })]);
  const close = async () => {
    http.close();
    const swept = sweeper.stop();
    await briefly(requests.settled());
    requests.abortAll(errors.cutOff());
    await briefly(Promise.all([responses.stopAll(), requests.settled(), swept]));
    closeWebSockets();
    await new Promise(setImmediate);
    http.closeAllConnections();
    await pool.close();
    containers.disconnect();
    await store.close();
  };
  return { baseUrl, apiKey, runtime, models, close };
}

async function listen(http: HttpServer, { host, port }: Settings): Promise<string> {
  await once(http.listen(port, host), "listening").catch((error) => {
    const reason = codeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
    throw new Error(`Cannot listen on port ${port} of ${host}: ${reason}. Change SHELLYARD_PORT or SHELLYARD_HOST.`);
  });
  const reachable = ["0.0.0.0", "::"].includes(host) ? "127.0.0.1" : host;
  return `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${(http.address() as AddressInfo).port}/v1`;
}
