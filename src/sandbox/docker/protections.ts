import type { HostConfig } from "dockerode";
import { errors } from "../../protocol/errors.js";

/** Each limit, with the cgroup controller that holds it. */
const LIMITS: [name: string, controller: string, isSet: (config: HostConfig) => boolean][] = [
  ["memory limit", "memory", ({ Memory = 0 }) => Memory > 0],
  ["CPU limit", "cpu", ({ NanoCpus = 0, CpuQuota = 0 }) => NanoCpus > 0 || CpuQuota > 0],
  ["process limit", "pids", ({ PidsLimit }) => (PidsLimit ?? 0) > 0],
];

/** An engine drops a limit that its kernel cannot hold, and still creates the container. Returns a sentence for each. */
export const findMissingLimits = (applied: HostConfig): string[] =>
  LIMITS.filter(([, , isSet]) => !isSet(applied)).map(
    ([name, controller]) => `The engine did not apply the ${name}, since it lacks the ${controller} cgroup controller.`,
  );

/** Throws unless the container that the engine made is as closed as the one that was asked for. */
export function requireIsolation(asked: HostConfig, applied: HostConfig): void {
  if (asked.Runtime && applied.Runtime !== asked.Runtime)
    throw errors.protectionUnavailable(
      `The setting gvisor is on, but the engine would run the sandbox with ${applied.Runtime}. Make ${asked.Runtime} its default runtime, or turn gvisor off.`,
    );
  if (applied.NetworkMode !== asked.NetworkMode)
    throw errors.protectionUnavailable(
      `The engine would put the sandbox on the network '${applied.NetworkMode}'. Use an engine that honours NetworkMode: none.`,
    );
  if (applied.Privileged || !applied.SecurityOpt?.some((option: string) => option.startsWith("no-new-privileges")))
    throw errors.protectionUnavailable(
      "The engine would let the sandbox gain privileges. Use an engine that honours no-new-privileges.",
    );
}
