import type { Caller } from "../access/caller.js";
import type { CommandRequest } from "../channel/messages.js";
import { formatSize } from "../protocol/common.js";
import type { Container } from "../protocol/containers.js";
import { unixSeconds } from "../protocol/ids.js";
import type { ContainerLink } from "../protocol/service.js";
import type { Warning } from "../protocol/warnings.js";
import { warningsField } from "../protocol/warnings.js";
import type { Authorized } from "../sandbox/authorized.js";
import type { SandboxSpec } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { ContainerRow } from "../store/tables.js";
import { DAY_MS } from "../util/time.js";
import { type NetworkConfig, networkVariables, showNetwork } from "./network/network-config.js";
import { showUser } from "./user.js";

export interface MountedSkill {
  name: string;
  description: string;
  /** The folder that holds its SKILL.md. */
  path: string;
}

/** A program to run in place of the image's CMD. With no `command`, the CMD runs. */
export interface ServiceConfig {
  command?: string[] | undefined;
  /** A tar that is unpacked at `/` before it first starts. */
  snapshotId?: string | undefined;
}

export interface E2bConfig {
  template: string;
  /** Whether a call to the sandbox wakes it. */
  autoResume: boolean;
  /** Whether its ports need no token, where the operator allows that. */
  hasPublicPorts: boolean;
  /** The keys that have been given a token for it. The first created it. */
  keyIds: string[];
  /** Its code contexts, and the name of each one's current kernel. */
  contexts: { id: string; cwd: string; kernel: string }[];
}

/** Stored with the container as JSON, so a key cannot be renamed without a migration. */
export type ContainerConfig = Readonly<{
  spec: SandboxSpec;
  /** Set until a sandbox from the pool has been given the memory and CPUs of `spec`. */
  needsResize?: boolean | undefined;
  /** Set until the first use of a sandbox that was still starting when the container was stored. */
  mayNotExist?: boolean | undefined;
  /** Set if commands run on the user's own machine, where `spec` does not hold. */
  hostDir?: string | undefined;
  shellMode: Container["shell_mode"];
  env: Record<string, string>;
  idleMinutes: number;
  /** When it parks or expires, in use or not. Its idle time then only says how far off that is after a wake. */
  deadline?: number | undefined;
  /** A name that the commands' user has in any image, with a home of its own. */
  userAlias?: string | undefined;
  /** Set if E2B's SDK created it. */
  e2b?: E2bConfig | undefined;
  /** The container's own `on_idle`. Without it, the container parks only if `parksByDefault` is set. */
  onIdle?: Container["on_idle"] | undefined;
  parksByDefault?: boolean | undefined;
  /** Set from a wake until a model has been told what did not survive. */
  wokeFrom?: "stop" | "archive" | "partial_archive" | undefined;
  /** When it last woke in a new sandbox, which knows nothing of the commands before. */
  restoredAt?: number | undefined;
  network: NetworkConfig;
  skills: MountedSkill[];
  /** The paths of the user's files that the model is told of. */
  files: string[];
  /** A service passes the gate once, before it is stored, and then starts again whenever its sandbox does. */
  service?: Authorized<ServiceConfig> | undefined;
  hasServiceFiles?: boolean | undefined;
  /** The `env` that the service passed the gate with, once that has changed. */
  serviceEnv?: Record<string, string> | undefined;
  /** The ids of the processes whose endings have not been logged. */
  runningProcesses?: string[] | undefined;
  links?: ContainerLink[] | undefined;
  /** Tells an automatic container from the others, which all have the name "auto". */
  title?: string | undefined;
  /** Why the sandbox was lost, where the runtime could tell. */
  fate?: string | undefined;
  snapshot?: { id: string; isRestored: boolean } | undefined;
  warnings?: Warning[] | undefined;
}>;

/** A container that has been checked against the operator's limits, and does not exist yet. */
export interface PlannedContainer {
  id: string;
  config: ContainerConfig;
}

export const storedConfig = (row: Pick<ContainerRow, "config">): ContainerConfig => JSON.parse(row.config);

export const onIdleOf = ({ onIdle, parksByDefault }: ContainerConfig): Container["on_idle"] =>
  onIdle ?? (parksByDefault ? "park" : "expire");

export const idleMsOf = ({ idleMinutes }: ContainerConfig): number => Math.round(idleMinutes * 60_000);

export const storeMetadata = (metadata: Container["metadata"]): string => JSON.stringify(Object.entries(metadata));

/** Who uses a container: the tenant that it belongs to, and the settings that hold for the key. */
export type ContainerUser = Pick<Caller, "tenant" | "settings">;

export type ContainerVariables = Required<Pick<CommandRequest, "sessionEnv" | "usesProxy">> &
  Pick<CommandRequest, "cpus">;

export const defaultSpec = (settings: Settings): SandboxSpec => ({
  image: settings.image,
  memoryBytes: settings.memory,
  cpus: settings.cpus,
  processes: settings.max_processes,
  diskBytes: settings.max_disk,
  root: settings.root === "always",
  ...(settings.root !== "never" && { rootService: true }),
});

/** Returns the changes to the row of a container that has ended, and whose record is kept for a time. */
export const endingOf = (
  row: ContainerRow,
  status: "expired" | "lost",
  fate: string | undefined,
  { retention_days }: Settings,
): Partial<ContainerRow> => ({
  status,
  expires_at: Math.round(Date.now() + retention_days * DAY_MS),
  last_active_at: row.last_active_at,
  config: JSON.stringify({ ...storedConfig(row), fate }),
});

export function toContainerObject(row: ContainerRow): Container {
  const config = storedConfig(row);
  const { spec, shellMode, idleMinutes, network, warnings } = config;
  return {
    id: row.id,
    object: "container",
    name: row.name,
    // Code that was written for OpenAI discards a container with any other status.
    status: row.status === "running" || row.status === "parked" ? "running" : "expired",
    created_at: unixSeconds(row.created_at),
    last_active_at: unixSeconds(row.last_active_at),
    expires_after: { anchor: "last_active_at", minutes: idleMinutes },
    memory_limit: formatSize(spec.memoryBytes),
    network_policy: showNetwork(network),
    user: showUser(spec),
    shell_mode: shellMode,
    image: spec.image,
    cpus: spec.cpus,
    on_idle: onIdleOf(config),
    metadata: Object.fromEntries(JSON.parse(row.metadata)),
    ...(row.session !== null && { session: row.session }),
    ...(row.status === "parked" && { parked_until: unixSeconds(row.expires_at), parked_bytes: row.parked_bytes }),
    ...warningsField(warnings),
  };
}

/** The variables that every program in the container gets, in the form that the channel takes. */
export function containerVariables({ env, network, links = [], spec, hostDir }: ContainerConfig): ContainerVariables {
  const linkNames = links.map(({ name }) => name);
  return {
    sessionEnv: { ...env, ...networkVariables(network, linkNames) },
    usesProxy: network.type === "allowlist",
    cpus: hostDir ? undefined : spec.cpus,
  };
}
