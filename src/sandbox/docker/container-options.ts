import type { ContainerCreateOptions, HostConfig } from "dockerode";
import { CONFIG_VARIABLE, PRIVATE_DIR, type SupervisorConfig } from "../../channel/messages.js";
import type { Capacity, SandboxSpec } from "../runtime.js";
import {
  CHANNEL_SOCKET,
  capabilitiesFor,
  INSTALLATION_LABEL,
  NODE_VARIABLES,
  nodeRunning,
  RUN_DIR,
  SANDBOX_LABEL,
  sandboxName,
  supervisorConfig,
  TOOLS_MOUNT,
} from "../supervisor-setup.js";
import type { Image } from "./images.js";

export interface SandboxTemplate {
  /** The engine's name for an OCI runtime, such as `runsc`. */
  ociRuntime?: string | undefined;
  id: string;
  installationId: string;
  spec: SandboxSpec;
  image: Image;
  toolsVolume: string;
  isPodman: boolean;
  /** Whether the OCI runtime is runc, which sets up loopback by itself. */
  isRunc: boolean;
  ephemeral?: boolean;
  selfRemoving?: boolean | undefined;
}

/**
 * The size of /dev/shm cannot change once a sandbox runs, and its memory can. What it holds counts against the memory
 * limit, so that is left to be its only bound.
 */
const SHARED_MEMORY_BYTES = 2 ** 40;

const CPU_PERIOD_US = 100_000;

export const resources = ({ memoryBytes, cpus }: Capacity, isPodman: boolean): HostConfig => ({
  Memory: memoryBytes,
  MemorySwap: memoryBytes,
  // Podman ignores NanoCpus in an update, and Docker refuses a quota for a container that was made with NanoCpus.
  ...(isPodman
    ? { CpuPeriod: CPU_PERIOD_US, CpuQuota: Math.round(cpus * CPU_PERIOD_US) }
    : { NanoCpus: Math.round(cpus * 1e9) }),
});

/** `socketBind` mounts the folder of the direct socket. */
export function containerOptions(template: SandboxTemplate, socketBind?: string): ContainerCreateOptions {
  const { id, installationId, spec, image, toolsVolume, isPodman, ephemeral = false } = template;
  // Podman closes a container's stdin for good when an attach ends, which only an ephemeral sandbox wants.
  const usesStdio = ephemeral || !isPodman;
  const config: SupervisorConfig = {
    ...supervisorConfig(id, spec, image.env),
    image: { ...image.program, home: image.env.HOME },
    socket: usesStdio ? undefined : CHANNEL_SOCKET,
  };
  return {
    name: sandboxName(id),
    Image: image.reference,
    Labels: { [INSTALLATION_LABEL]: installationId, [SANDBOX_LABEL]: id },
    // With an entrypoint of ours, the engine leaves out the image's command too.
    Entrypoint: nodeRunning("supervisor.cjs"),
    User: "0:0",
    WorkingDir: "/",
    Hostname: "sandbox",
    // This spares the engine the set-up of a network with nothing on it, which is half of a start on Docker 20.10.
    // The supervisor then writes /etc/hosts and its like.
    NetworkDisabled: template.isRunc && !isPodman,
    Healthcheck: { Test: ["NONE"] },
    Env: [
      // The image's NODE_OPTIONS or LD_PRELOAD must not reach the supervisor. Docker unsets a variable that has no
      // value. Podman would copy its own, so there it is emptied.
      ...Object.keys(image.env).flatMap((name) => (name === "PATH" ? [] : isPodman ? `${name}=` : name)),
      ...NODE_VARIABLES,
      `${CONFIG_VARIABLE}=${JSON.stringify(config)}`,
    ],
    OpenStdin: usesStdio,
    StdinOnce: ephemeral,
    HostConfig: {
      AutoRemove: ephemeral || (template.selfRemoving ?? false),
      Runtime: template.ociRuntime,
      Init: true,
      NetworkMode: "none",
      ExtraHosts: ["sandbox:127.0.0.1"],
      CapDrop: ["ALL"],
      CapAdd: capabilitiesFor(spec),
      SecurityOpt: ["no-new-privileges"],
      ...resources(spec, isPodman),
      ShmSize: SHARED_MEMORY_BYTES,
      PidsLimit: spec.processes,
      Ulimits: [{ Name: "core", Soft: 0, Hard: 0 }],
      // Stdout is the channel, and must not be written to the engine's disk.
      LogConfig: { Type: "none", Config: {} },
      Mounts: [{ Type: "volume", Source: toolsVolume, Target: TOOLS_MOUNT, ReadOnly: true }],
      Binds: socketBind ? [socketBind] : undefined,
      Tmpfs: { [RUN_DIR]: "mode=711", ...(socketBind && { [PRIVATE_DIR]: "mode=700" }) },
    },
  };
}
