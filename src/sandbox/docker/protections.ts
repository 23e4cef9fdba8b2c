import type { HostConfig } from "dockerode";
import { errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { type EngineInfo, isRootless } from "./describe-engine.js";

export interface Protections {
  /** The engine's name for an OCI runtime, such as `runsc`. */
  ociRuntime?: string | undefined;
  /** Serves on an engine that drops a memory, CPU or process limit. */
  acceptMissingLimits?: boolean;
}

/** Each limit, with the cgroup controller that holds it. */
const LIMITS: [name: string, controller: string, isSet: (config: HostConfig) => boolean][] = [
  ["memory limit", "memory", ({ Memory = 0 }) => Memory > 0],
  ["CPU limit", "cpu", ({ NanoCpus = 0, CpuQuota = 0 }) => NanoCpus > 0 || CpuQuota > 0],
  ["process limit", "pids", ({ PidsLimit }) => (PidsLimit ?? 0) > 0],
];

const DELEGATE =
  "A rootless engine needs cgroup v2, with the cpu, memory and pids controllers delegated to its user by systemd.";

/** How Docker, crun and runc say that they lack a controller. */
const REFUSED_LIMIT =
  /NanoCPUs can not be set|controller \S+ is not available|\b(cpu|memory|pids)\.\S*max\b[^:]*: no such file/i;

/** Throws unless a container, as the engine made it, has the protections that Shellyard asked for. */
export function requireProtections(applied: HostConfig, info: EngineInfo, asked: Protections): void {
  if (asked.ociRuntime && applied.Runtime !== asked.ociRuntime)
    throw errors.protectionUnavailable(
      `The setting gvisor is on, but the engine would run the sandbox with ${applied.Runtime}. Make ${asked.ociRuntime} its default runtime, or turn gvisor off.`,
    );
  if (applied.NetworkMode !== "none")
    throw errors.protectionUnavailable(
      `The engine would put the sandbox on the network '${applied.NetworkMode}'. Use an engine that honours NetworkMode: none.`,
    );
  if (applied.Privileged || !applied.SecurityOpt?.some((option: string) => option.startsWith("no-new-privileges")))
    throw errors.protectionUnavailable(
      "The engine would let the sandbox gain privileges. Use an engine that honours no-new-privileges.",
    );
  const missing = asked.acceptMissingLimits ? [] : findMissingLimits(applied, info);
  if (missing.length > 0)
    throw errors.protectionUnavailable(
      `${missing.join(" ")} ${DELEGATE} To run without those limits, set accept_missing_limits.`,
    );
}

/** For `.catch`: adds the fix to an engine's own refusal of a limit. */
export function explainRefusedLimit(error: unknown): never {
  const message = messageOf(error).trim();
  if (!REFUSED_LIMIT.test(message)) throw error;
  throw errors.protectionUnavailable(`The engine cannot hold one of its limits (${message}). ${DELEGATE}`);
}

function findMissingLimits(applied: HostConfig, info: EngineInfo): string[] {
  // Such an engine still reports the limits that it was given.
  if (info.CgroupDriver === "none" || (isRootless(info) && info.CgroupDriver !== "systemd"))
    return ["The engine applies no limits, since it makes no cgroups."];
  return LIMITS.filter(([, , isSet]) => !isSet(applied)).map(
    ([name, controller]) => `The engine did not apply the ${name}, since it lacks the ${controller} cgroup controller.`,
  );
}
