import { isDeepStrictEqual } from "node:util";
import { formatSize, parseSize } from "../protocol/common.js";
import type { ContainerChanges, ContainerOptions } from "../protocol/containers.js";
import { ApiError, errors } from "../protocol/errors.js";
import type { Capacity } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import { type ContainerConfig, defaultSpec, type ServiceConfig } from "./config.js";
import { resolveNetwork } from "./network/network-config.js";
import { parseUser, rootNotAllowed, showUser } from "./user.js";

/** The supervisor and a shell need this much. */
const MIN_MEMORY_BYTES = 64 << 20;

export const isImageAllowed = (image: string, settings: Settings): boolean =>
  image === settings.image || settings.allowed_images.some((allowed) => allowed === image || allowed === "*");

/** Fills a request in with the operator's defaults, and holds it to the operator's limits. */
export function resolveConfig(
  options: ContainerOptions,
  settings: Settings,
  engine: Capacity,
  isAuto: boolean,
): ContainerConfig {
  const image = options.image ?? settings.image;
  if (!isImageAllowed(image, settings)) {
    const allowed = [...new Set([settings.image, ...settings.allowed_images])].join(", ");
    throw errors.imageUnavailable(image, `the setting allowed_images permits only ${allowed}.`);
  }

  const memoryBytes = options.memory_limit ? parseSize(options.memory_limit) : settings.memory;
  const cpus = options.cpus ?? settings.cpus;
  const idleMinutes = options.expires_after?.minutes ?? settings.idle_minutes;
  checkMemory(memoryBytes, settings, engine);
  checkCpus(cpus, settings, engine);

  const user = parseUser(options.user ?? (settings.root === "always" ? "root" : "oai"));
  if ((user.root || user.gid === 0) && settings.root === "never") throw rootNotAllowed();
  checkIdleTime(idleMinutes, settings);

  return {
    spec: { ...defaultSpec(settings), image, memoryBytes, cpus, ...user },
    network: resolveNetwork(options.network_policy, settings),
    shellMode: options.shell_mode ?? settings.shell_mode,
    env: options.env ?? {},
    idleMinutes,
    onIdle: options.on_idle ?? undefined,
    parksByDefault: !options.expires_after && (settings.on_idle ? settings.on_idle === "park" : isAuto),
    skills: [],
    files: [],
    links: options.links ?? undefined,
    snapshot: options.snapshot_id ? { id: options.snapshot_id, isRestored: false } : undefined,
  };
}

/** If the image has a user of the alias's name, commands run as that one. Shellyard's own images have none. */
export function preferAlias(config: ContainerConfig): ContainerConfig {
  const { userAlias: userName, spec } = config;
  return userName && !spec.image.startsWith("shellyard/")
    ? { ...config, spec: { ...spec, userName, isUserOptional: true } }
    : config;
}

/** Returns only what differs. A value that the container already has passes, even if a limit has been lowered since. */
export function resolveChanges(
  { memory_limit, cpus: askedCpus, env, expires_after, on_idle }: ContainerChanges,
  config: ContainerConfig,
  settings: Settings,
  engine: Capacity,
): Partial<ContainerConfig> {
  const { spec } = config;
  const memoryBytes = memory_limit ? parseSize(memory_limit) : spec.memoryBytes;
  const cpus = askedCpus ?? spec.cpus;
  const idleMinutes = expires_after?.minutes ?? config.idleMinutes;
  if (memoryBytes !== spec.memoryBytes) checkMemory(memoryBytes, settings, engine);
  if (cpus !== spec.cpus) checkCpus(cpus, settings, engine);
  if (idleMinutes !== config.idleMinutes) checkIdleTime(idleMinutes, settings);
  return {
    ...((memoryBytes !== spec.memoryBytes || cpus !== spec.cpus) && { spec: { ...spec, memoryBytes, cpus } }),
    ...(env &&
      !isDeepStrictEqual(env, config.env) && { env, serviceEnv: config.service && (config.serviceEnv ?? config.env) }),
    ...(idleMinutes !== config.idleMinutes && { idleMinutes }),
    ...(expires_after && config.parksByDefault && { parksByDefault: false }),
    ...(on_idle && on_idle !== config.onIdle && { onIdle: on_idle }),
  };
}

function checkMemory(memoryBytes: number, settings: Settings, engine: Capacity): void {
  const max = Math.min(settings.max_memory ?? engine.memoryBytes, settings.memory_budget ?? Infinity);
  if (memoryBytes < MIN_MEMORY_BYTES) throw errors.invalid("memory_limit", "'memory_limit' must be at least 64m.");
  if (memoryBytes > max && max === engine.memoryBytes && !settings.max_memory)
    throw overEngine("memory_limit", formatSize(max));
  if (memoryBytes > max)
    throw errors.overLimit(
      "memory_limit",
      formatSize(max),
      max === settings.memory_budget ? "memory_budget" : "max_memory",
    );
}

function checkCpus(cpus: number, settings: Settings, engine: Capacity): void {
  const max = Math.min(settings.max_cpus ?? engine.cpus, engine.cpus);
  if (cpus > max) throw max === settings.max_cpus ? errors.overLimit("cpus", max, "max_cpus") : overEngine("cpus", max);
}

const overEngine = (param: string, max: number | string): ApiError =>
  new ApiError(400, "limit_exceeded", `'${param}' is over the ${max} that the engine has. Ask for less.`, param);

function checkIdleTime(minutes: number, { max_idle_minutes }: Settings): void {
  if (minutes > max_idle_minutes) throw errors.overLimit("expires_after.minutes", max_idle_minutes, "max_idle_minutes");
}

export function requestedService({ service }: ContainerOptions): ServiceConfig | undefined {
  if (!service) return undefined;
  const { command, snapshot_id: snapshotId } = service === true ? {} : service;
  return { ...(command && { command }), ...(snapshotId && { snapshotId }) };
}

/** A later turn may repeat these options, but cannot change them. */
export function assertSameOptions(options: ContainerOptions, id: string, config: ContainerConfig): void {
  const pairs = {
    image: [options.image, config.spec.image],
    user: [options.user && showUser(parseUser(options.user)), showUser(config.spec)],
    service: [requestedService(options), config.service],
    links: [options.links, config.links ?? []],
    snapshot_id: [options.snapshot_id, config.snapshot?.id],
    shell_mode: [options.shell_mode, config.shellMode],
  };
  for (const [name, [asked, actual]] of Object.entries(pairs)) {
    if (!asked || isDeepStrictEqual(asked, actual)) continue;
    throw errors.invalid(
      "tools",
      `This conversation continues in the container '${id}', whose '${name}' cannot change. Leave '${name}' as it was, or delete that container to get a new one.`,
    );
  }
}
