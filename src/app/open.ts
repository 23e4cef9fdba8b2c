import { destination, type Logger, pino } from "pino";
import { Idempotency } from "../access/idempotency.js";
import { Keys } from "../access/keys.js";
import { Approvals } from "../approvals/approvals.js";
import { DirectCommands } from "../commands/gate.js";
import { defaultSpec } from "../containers/config.js";
import { Containers } from "../containers/containers.js";
import { Environments } from "../containers/environment.js";
import { ContainerFiles } from "../containers/files/container-files.js";
import { ContainerInputs } from "../containers/files/container-inputs.js";
import { Snapshots } from "../containers/files/snapshots.js";
import { LiveFeed } from "../containers/live-feed.js";
import { Networks } from "../containers/network/networks.js";
import { Authority } from "../egress/authority.js";
import { checkedFetch } from "../egress/checked-fetch.js";
import { Dialer } from "../egress/dialer.js";
import { ModelRouter } from "../models/router.js";
import { Lease } from "../peers/lease.js";
import { Peers } from "../peers/peers.js";
import { Servers } from "../peers/servers.js";
import { Attachments } from "../responses/attachments.js";
import { Conversations } from "../responses/conversations.js";
import { ContextWindows } from "../responses/input/context-windows.js";
import { Recovery } from "../responses/recovery.js";
import { Responses } from "../responses/responses.js";
import { Pool } from "../sandbox/pool.js";
import type { Settings } from "../settings/schema.js";
import { describeDatabase, openPostgres, versionOf } from "../store/postgres.js";
import { openStore, type Store } from "../store/store.js";
import { Redactor } from "../turn-log/redactor.js";
import { TurnLog } from "../turn-log/writer.js";
import { Files } from "../uploads/files.js";
import { Skills } from "../uploads/skills.js";
import { createLifecycle } from "./lifecycle.js";
import type { AppOptions } from "./options.js";
import { createRuntime } from "./runtimes.js";

const POOL_GROWTH = 4;

export type { AppOptions };

export type App = Awaited<ReturnType<typeof buildApp>>;

/** For a program that serves no HTTP, and so has no peers. */
export async function openApp(settings: Settings, options: AppOptions = {}): Promise<App> {
  const app = await buildApp({ ...settings, database_url: undefined }, options);
  try {
    await app.start("");
    return app;
  } catch (error) {
    await app.close();
    throw error;
  }
}

/** The one place where everything is built and wired. `server.ts` puts it behind HTTP. */
export async function buildApp(settings: Settings, options: AppOptions = {}) {
  // A throwaway installation must not join the one that the variables may describe.
  const databaseUrl = options.ephemeral || options.selfRemoving ? undefined : settings.database_url;
  const store = await openStore(settings.data_dir, { databaseUrl });
  try {
    const app = await wire({ ...settings, database_url: databaseUrl }, store, options);
    return { ...app, ...createLifecycle(app, options.unref) };
  } catch (error) {
    await store.close();
    throw error;
  }
}

export type Wired = Awaited<ReturnType<typeof wire>>;

async function wire(settings: Settings, store: Store, options: AppOptions) {
  const models = new ModelRouter(settings);
  const redactor = new Redactor([settings.api_key, settings.outbound_proxy, settings.database_url, ...models.secrets]);
  const log: Logger = pino(
    { level: settings.log_level, base: null, hooks: { streamWrite: redactor.redact } },
    options.logTo ?? destination(2).on("error", () => {}),
  );
  const turnLog = new TurnLog({
    dataDir: settings.data_dir,
    rotateAtBytes: settings.turn_log_size,
    redact: redactor.redact,
  });

  const runtime = await createRuntime(settings, store.installationId, options, log);
  const servers = new Servers(store);
  const { serverId, secret } = store;
  const leaseMs = settings.lease_ms;
  const lease = settings.database_url
    ? new Lease({ db: await openPostgres(settings.database_url, 1), serverId, leaseMs, log })
    : undefined;
  const peers = new Peers({ serverId, secret, lease, replyTimeoutMs: 2 * leaseMs + settings.drain_ms });
  const pool = new Pool({
    runtime,
    serverId,
    log: log.child({ source: "pool" }),
    spec: defaultSpec(settings),
    images: settings.pool_images,
    size: settings.pool_size,
    maxSize: settings.pool_size && (settings.max_pool_size ?? POOL_GROWTH * settings.pool_size),
    cooldownMs: settings.pool_cooldown_ms,
  });
  const dialer = new Dialer(settings);
  const authority = new Authority((make) => store.meta.remember("certificate_authority", make));
  const networks = new Networks({
    dialer,
    authority,
    turnLog,
    learnSecrets: (tenant, values) => redactor.learn(tenant, values),
  });
  const outboundFetch = checkedFetch(dialer);
  const snapshots = new Snapshots(store);
  const containers = new Containers({ snapshots, settings, store, runtime, pool, networks, servers, peers });
  const [files, skills, containerFiles] = [new Files(store), new Skills(store), new ContainerFiles(store.containers)];
  const inputs = new ContainerInputs(files, skills, containerFiles);
  const approvals = new Approvals(store.approvals, turnLog, servers);

  const keys = new Keys(store.keys, settings);
  const findCaller = (keyId: string) => keys.callerBy("id", keyId);
  const parts = {
    ...{ settings, store, log, turnLog, redactor, models, runtime, pool, containers, servers, peers, lease },
    ...{ files, skills, containerFiles, inputs, approvals, networks, snapshots, outboundFetch },
    environments: new Environments({ settings, runtime, pool, meta: store.meta }),
    windows: new ContextWindows(models, settings.context_window, log),
    attachments: new Attachments({ files, containerFiles, inputs, outboundFetch, log }),
    commands: new DirectCommands(containers, approvals, turnLog),
    liveFeed: new LiveFeed(settings.data_dir, containers, redactor, async ({ keyId }) => !(await findCaller(keyId))),
    conversations: new Conversations(store),
    idempotency: new Idempotency(store.idempotency, servers),
    keys,
  };
  const responses = new Responses(parts);
  return { ...parts, responses, recovery: new Recovery(parts, responses, findCaller) };
}

/** For the CLI, which manages keys beside a running server or without one. */
export async function withKeys<Result>(settings: Settings, work: (keys: Keys) => Promise<Result>): Promise<Result> {
  const store = await openStore(settings.data_dir, { databaseUrl: settings.database_url, besideServer: true });
  return work(new Keys(store.keys, settings)).finally(store.close);
}

/** Changes nothing in it. */
export async function checkDatabase(url: string): Promise<string> {
  const db = await openPostgres(url, 1);
  return `PostgreSQL ${await versionOf(db).finally(() => db.destroy())} at ${describeDatabase(url)}`;
}
