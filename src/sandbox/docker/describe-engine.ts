import type { RuntimeDescription } from "../runtime.js";
import type { EngineIdentity } from "./engine.js";

/** The part of an engine's answer to `/info` that matters here. */
export interface EngineInfo {
  Name: string;
  KernelVersion: string;
  ServerVersion: string;
  Architecture: string;
  OperatingSystem: string;
  OSType: string;
  MemTotal: number;
  NCPU: number;
  CgroupDriver: string;
  CgroupVersion?: string;
  SwapLimit: boolean;
  DefaultRuntime: string;
  SecurityOptions: string[] | null;
  DriverStatus: string[][] | null;
}

/** Before 5.1, Podman cannot change the limits of a container through the Docker API. */
export const canUpdateContainers = ({ podmanVersion }: EngineIdentity): boolean =>
  !podmanVersion || podmanVersion.localeCompare("5.1", "en", { numeric: true }) >= 0;

const hasOption = ({ SecurityOptions }: EngineInfo, name: string): boolean =>
  SecurityOptions?.some((option) => option.split(",")[0] === `name=${name}`) ?? false;

export const isRootless = (info: EngineInfo): boolean => hasOption(info, "rootless");

/** Names an engine, and tells what differs on it from Docker as root. */
export function describeEngine(info: EngineInfo, identity: EngineIdentity, host: string): RuntimeDescription {
  const isPodman = identity.podmanVersion !== undefined;
  const isDesktop = info.OperatingSystem === "Docker Desktop";
  const traits = [
    info.Architecture,
    isDesktop && "Docker Desktop",
    isRootless(info) && "rootless",
    info.CgroupVersion && `cgroup v${info.CgroupVersion}`,
    info.DriverStatus?.some(([, value]) => value?.startsWith("io.containerd.snapshotter")) && "containerd store",
  ];
  const differences = [
    info.OSType !== "linux" && "It runs Windows containers. Switch it to Linux containers.",
    isDesktop &&
      "Sandboxes share the memory and CPUs of Docker Desktop's virtual machine, which its settings can raise.",
    isPodman &&
      "Podman closes a container's input when a client leaves, so a server reaches a sandbox through an exec.",
    isPodman &&
      info.DefaultRuntime !== "runsc" &&
      "The setting gvisor is refused unless runsc is Podman's default runtime.",
    !canUpdateContainers(identity) &&
      "This Podman cannot resize a container, so other memory or CPUs mean a new sandbox, which cannot come from the pool.",
    isRootless(info) &&
      "The limits hold only if systemd delegates the cpu, memory and pids controllers to the engine's user.",
    // On cgroup v2, Podman says this of every machine.
    !info.SwapLimit &&
      !(isPodman && info.CgroupVersion === "2") &&
      "It cannot limit swap, so a sandbox at its memory limit may swap before it is killed.",
    !hasOption(info, "seccomp") && "It has no seccomp, so a sandbox's system calls are not filtered.",
  ];
  return {
    description: `${isPodman ? "Podman" : "Docker"} ${info.ServerVersion} (${traits.filter(Boolean).join(", ")}) at ${host}`,
    differences: differences.filter((text) => typeof text === "string"),
    memoryBytes: info.MemTotal,
    cpus: info.NCPU,
  };
}
