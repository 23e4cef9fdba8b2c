import { isDeepStrictEqual } from "node:util";
import type { CommandRequest } from "../channel/messages.js";
import { formatSize, parseSize } from "../protocol/common.js";
import type { Container, ContainerOptions } from "../protocol/containers.js";
import { errors } from "../protocol/errors.js";
import { unixSeconds } from "../protocol/ids.js";
import type { ContainerLink } from "../protocol/service.js";
import type { Warning } from "../protocol/warnings.js";
import { warningsField } from "../protocol/warnings.js";
import type { Authorized } from "../sandbox/authorized.js";
import type { Capacity, SandboxSpec } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { ContainerRow } from "../store/tables.js";
import { type NetworkConfig, networkVariables, resolveNetwork, showNetwork } from "./network/network-config.js";
import { parseUser, showUser } from "./user.js";

export interface MountedSkill {
  name: string;
  description: string;
  /** The folder that holds its SKILL.md. */
  path: string;
}

/** A program to run in place of the image's CMD. With no `command`, the CMD runs. */
export interface ServiceConfig {
  command?: string[] | undefined;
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
  network: NetworkConfig;
  skills: MountedSkill[];
  /** The paths of the user's files that the model is told of. */
  files: string[];
  /** A service passes the gate once, before it is stored, and then starts again whenever its sandbox does. */
  service?: Authorized<ServiceConfig> | undefined;
  links?: ContainerLink[] | undefined;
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

export type ContainerVariables = Required<Pick<CommandRequest, "sessionEnv" | "usesProxy">>;

/** The supervisor and a shell need this much. */
const MIN_MEMORY_BYTES = 64 << 20;

export const defaultSpec = (settings: Settings): SandboxSpec => ({
  image: settings.image,
  memoryBytes: settings.memory,
  cpus: settings.cpus,
  processes: settings.max_processes,
  diskBytes: settings.max_disk,
  root: settings.root === "always",
});

/** Fills a request in with the operator's defaults, and holds it to the operator's limits. */
export function resolveConfig(options: ContainerOptions, settings: Settings, engine: Capacity): ContainerConfig {
  const image = options.image ?? settings.image;
  if (image !== settings.image && !settings.allowed_images.some((allowed) => allowed === image || allowed === "*")) {
    const allowed = [...new Set([settings.image, ...settings.allowed_images])].join(", ");
    throw errors.imageUnavailable(image, `the setting allowed_images permits only ${allowed}.`);
  }

  const memoryBytes = options.memory_limit ? parseSize(options.memory_limit) : settings.memory;
  const maxMemory = Math.min(settings.max_memory ?? engine.memoryBytes, settings.memory_budget ?? Infinity);
  if (memoryBytes < MIN_MEMORY_BYTES) throw errors.invalid("memory_limit", "'memory_limit' must be at least 64m.");
  if (memoryBytes > maxMemory) {
    const setting = maxMemory === settings.memory_budget ? "memory_budget" : "max_memory";
    throw errors.overLimit("memory_limit", formatSize(maxMemory), setting);
  }

  const cpus = options.cpus ?? settings.cpus;
  const maxCpus = Math.min(settings.max_cpus ?? engine.cpus, engine.cpus);
  if (cpus > maxCpus) throw errors.overLimit("cpus", maxCpus, "max_cpus");

  const user = parseUser(options.user ?? (settings.root === "always" ? "root" : "oai"));
  if ((user.root || user.gid === 0) && settings.root === "never")
    throw errors.invalid("user", "Commands may not run as root. The operator can allow it with the setting root.");

  const idleMinutes = options.expires_after?.minutes ?? settings.idle_minutes;
  if (idleMinutes > settings.max_idle_minutes) {
    throw errors.overLimit("expires_after.minutes", settings.max_idle_minutes, "max_idle_minutes");
  }

  const rootService = Boolean(options.service) && settings.root !== "never";
  return {
    spec: { ...defaultSpec(settings), image, memoryBytes, cpus, ...user, ...(rootService && { rootService }) },
    network: resolveNetwork(options.network_policy, settings),
    shellMode: options.shell_mode ?? settings.shell_mode,
    env: options.env ?? {},
    idleMinutes,
    skills: [],
    files: [],
    links: options.links ?? undefined,
    snapshot: options.snapshot_id ? { id: options.snapshot_id, isRestored: false } : undefined,
  };
}

export const requestedService = ({ service }: ContainerOptions): ServiceConfig | undefined =>
  !service ? undefined : service === true || !service.command ? {} : { command: service.command };

/** A later turn may repeat a container's options, but cannot change them. */
export function assertSameOptions(options: ContainerOptions, id: string, config: ContainerConfig): void {
  const pairs = {
    image: [options.image, config.spec.image],
    memory_limit: [options.memory_limit && parseSize(options.memory_limit), config.spec.memoryBytes],
    user: [options.user && showUser(parseUser(options.user)), showUser(config.spec)],
    service: [requestedService(options), config.service],
    links: [options.links, config.links ?? []],
    snapshot_id: [options.snapshot_id, config.snapshot?.id],
    cpus: [options.cpus, config.spec.cpus],
    shell_mode: [options.shell_mode, config.shellMode],
    env: [options.env, config.env],
    expires_after: [options.expires_after?.minutes, config.idleMinutes],
  };
  for (const [name, [asked, actual]] of Object.entries(pairs)) {
    if (!asked || isDeepStrictEqual(asked, actual)) continue;
    throw errors.invalid(
      "tools",
      `This conversation continues in the container '${id}', whose '${name}' cannot change. Leave '${name}' as it was, or delete that container to get a new one.`,
    );
  }
}

export function toContainerObject(row: ContainerRow): Container {
  const { spec, shellMode, idleMinutes, network, warnings } = storedConfig(row);
  return {
    id: row.id,
    object: "container",
    name: row.name,
    status: row.status === "running" ? "running" : "expired",
    created_at: unixSeconds(row.created_at),
    last_active_at: unixSeconds(row.last_active_at),
    expires_after: { anchor: "last_active_at", minutes: idleMinutes },
    memory_limit: formatSize(spec.memoryBytes),
    network_policy: showNetwork(network),
    user: showUser(spec),
    shell_mode: shellMode,
    image: spec.image,
    cpus: spec.cpus,
    ...warningsField(warnings),
  };
}

/** The variables that every program in the container gets, in the form that the channel takes. */
export function containerVariables({ env, network, links = [] }: ContainerConfig): ContainerVariables {
  const linkNames = links.map(({ name }) => name);
  return { sessionEnv: { ...env, ...networkVariables(network, linkNames) }, usesProxy: network.type === "allowlist" };
}
