import { ContainerTokens } from "../access/container-tokens.js";
import { Idempotency } from "../access/idempotency.js";
import { Keys } from "../access/keys.js";
import { MemoryBudget } from "../access/memory-budget.js";
import { CutPoints } from "../agent/compaction/cut-points.js";
import { Approvals } from "../approvals/approvals.js";
import { ContainerChanger } from "../commands/container-changer.js";
import { ContainerFactory } from "../commands/container-factory.js";
import { Gate } from "../commands/gate.js";
import { defaultSpec } from "../containers/config.js";
import { Containers } from "../containers/containers.js";
import { Environments } from "../containers/environment.js";
import { CitedFiles } from "../containers/files/cited-files.js";
import { ContainerFiles } from "../containers/files/container-files.js";
import { ContainerInputs } from "../containers/files/container-inputs.js";
import { Snapshots } from "../containers/files/snapshots.js";
import { Networks } from "../containers/network/networks.js";
import { Previews } from "../containers/network/previews.js";
import { LiveFeed } from "../containers/watching/live-feed.js";
import { Authority } from "../egress/authority.js";
import { checkedFetch } from "../egress/checked-fetch.js";
import { Dialer } from "../egress/dialer.js";
import { ModelRouter } from "../models/router.js";
import { Lease } from "../peers/lease.js";
import { Peers } from "../peers/peers.js";
import { Servers } from "../peers/servers.js";
import type { LogWarning } from "../protocol/warnings.js";
import { warnings } from "../protocol/warnings.js";
import { ActiveResponses } from "../responses/active.js";
import { Attachments } from "../responses/attachments.js";
import { Conversations } from "../responses/conversations.js";
import { CutRequests } from "../responses/cut-requests.js";
import type { ResponseDeps } from "../responses/deps.js";
import { ContextWindows } from "../responses/input/context-windows.js";
import { HistoryCache } from "../responses/input/history-cache.js";
import { Recovery } from "../responses/recovery.js";
import { Responses } from "../responses/responses.js";
import { Pool } from "../sandbox/pool.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { DiskReserve } from "../store/data-dir/disk-reserve.js";
import type { Store } from "../store/store.js";
import { CallLogs } from "../turn-log/call-log.js";
import { Redactor } from "../turn-log/redactor.js";
import { TurnLog } from "../turn-log/writer.js";
import { Files } from "../uploads/files.js";
import { Skills } from "../uploads/skills.js";
import { KeyedMutex } from "../util/mutex.js";
import { claimInstallation } from "./installation.js";
import { createLog } from "./log.js";
import type { AppOptions } from "./options.js";
import { createRuntime } from "./runtimes.js";

/** A burst may grow a pool to this many times `pool_size`, unless `max_pool_size` is set. */
const POOL_GROWTH = 4;

/** Every long-lived object of one server. */
export interface Parts extends ResponseDeps {
  settings: Settings;
  /** Absent in a throwaway installation, which is never started again. */
  disk: DiskReserve | undefined;
  runtime: Runtime;
  pool: Pool;
  peers: Peers;
  lease: Lease | undefined;
  files: Files;
  skills: Skills;
  containerFiles: ContainerFiles;
  citedFiles: CitedFiles;
  snapshots: Snapshots;
  previews: Previews;
  tokens: ContainerTokens;
  liveFeed: LiveFeed;
  keys: Keys;
  idempotency: Idempotency;
  cutRequests: CutRequests;
  conversations: Conversations;
  responses: Responses;
  activeResponses: ActiveResponses;
  recovery: Recovery;
}

/** The one place where the parts are built and connected, from the bottom layer up. Nothing is started. */
export async function wire(
  settings: Settings,
  store: Store,
  disk: DiskReserve | undefined,
  options: AppOptions,
): Promise<Parts> {
  const { serverId, secret } = store;
  const models = new ModelRouter(settings);
  const redactor = new Redactor([settings.api_key, settings.outbound_proxy, settings.database_url, ...models.secrets]);
  const log = createLog(settings, redactor, options);
  const logWarning: LogWarning = (found, context) => {
    log.warn({ code: found.code, ...context }, found.message);
    options.onWarning?.(found);
  };
  if ((await claimInstallation(store, settings, options, log)) === "copy")
    logWarning(warnings.dataDirIsCopy(settings.data_dir));
  const turnLog = new TurnLog({ dataDir: settings.data_dir, rotateAtBytes: settings.turn_log_size, redactor });
  const callLogs = new CallLogs(turnLog, settings.data_dir, serverId);

  const servers = new Servers(store);
  const leaseMs = settings.lease_ms;
  const lease = settings.database_url
    ? await Lease.open(settings.database_url, { db: store.db, serverId, leaseMs, log })
    : undefined;
  const peers = new Peers({ serverId, secret, lease, retryForMs: 2 * leaseMs + settings.drain_ms });
  const keys = new Keys(store.keys, settings);
  const findCaller = (keyId: string) => keys.callerBy("id", keyId);

  const runtime = await createRuntime(settings, store.installationId, options, log);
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
  const outboundFetch = checkedFetch(dialer);
  const networks = new Networks({
    dialer,
    authority: new Authority((make) => store.meta.remember("certificate_authority", make)),
    turnLog,
    learnSecrets: (tenant, values) => redactor.learn(tenant, values),
  });

  const files = new Files(store);
  const skills = new Skills(store);
  const snapshots = new Snapshots(store);
  const containerFiles = new ContainerFiles(store.containerFiles);
  const inputs = new ContainerInputs(files, skills, containerFiles);
  const isThrowaway = Boolean(options.ephemeral || options.selfRemoving);
  const containers = new Containers({
    snapshots,
    settings,
    store,
    runtime,
    pool,
    networks,
    servers,
    peers,
    isThrowaway,
  });

  const approvals = new Approvals(store.approvals, turnLog, servers);
  const gate = new Gate({ approvals, turnLog, callLogs, activity: containers.activity });

  const citedFiles = new CitedFiles(store, containers, containerFiles);
  const responseDeps: ResponseDeps = {
    store,
    memory: new MemoryBudget(settings),
    historyCache: new HistoryCache(),
    cutPoints: new CutPoints(),
    servers,
    containers,
    gate,
    inputs,
    models,
    approvals,
    turnLog,
    callLogs,
    redactor,
    outboundFetch,
    log,
    logWarning,
    containerFactory: new ContainerFactory({ containers, inputs, gate, logWarning }),
    containerChanger: new ContainerChanger({ containers, runtime, networks, store, logWarning }),
    workspaceLocks: new KeyedMutex(),
    environments: new Environments({ settings, runtime, pool, meta: store.meta }),
    windows: new ContextWindows(models, settings.context_window, logWarning),
    attachments: new Attachments({ files, citedFiles, inputs, outboundFetch, log }),
  };
  const tokens = new ContainerTokens(store.secret, keys);
  const activeResponses = new ActiveResponses();
  const recovery = new Recovery(responseDeps, activeResponses, findCaller);

  return {
    ...responseDeps,
    settings,
    disk,
    runtime,
    pool,
    peers,
    lease,
    files,
    skills,
    containerFiles,
    citedFiles,
    snapshots,
    keys,
    activeResponses,
    recovery,
    tokens,
    previews: new Previews({ store, containers, peers, keys, tokens, settings }),
    liveFeed: new LiveFeed({ dataDir: settings.data_dir, store, containers, redactor, keys }),
    idempotency: new Idempotency(store.idempotency, servers),
    cutRequests: new CutRequests(store, servers),
    conversations: new Conversations(store, logWarning),
    responses: new Responses(responseDeps, activeResponses, recovery),
  };
}
