import type { ContainerCreateOptions } from "dockerode";
import { CONFIG_VARIABLE, type SupervisorConfig } from "../../channel/messages.js";
import type { Capacity, SandboxSpec } from "../runtime.js";
import {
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
  ephemeral?: boolean;
  selfRemoving?: boolean | undefined;
}

/**
 * The size of /dev/shm cannot change once a sandbox runs, and its memory can. What it holds counts against the memory
 * limit, so that is left to be its only bound.
 */
const SHARED_MEMORY_BYTES = 2 ** 40;

export const resources = ({ memoryBytes, cpus }: Capacity) => ({
  Memory: memoryBytes,
  MemorySwap: memoryBytes,
  NanoCpus: Math.round(cpus * 1e9),
});

export function containerOptions(template: SandboxTemplate): ContainerCreateOptions {
  const { id, installationId, spec, image, toolsVolume, ephemeral = false } = template;
  const config: SupervisorConfig = {
    ...supervisorConfig(id, spec, image.env),
    image: { ...image.program, home: image.env.HOME },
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
    Healthcheck: { Test: ["NONE"] },
    Env: [
      // A bare name unsets the image's variable, so that its NODE_OPTIONS or LD_PRELOAD cannot reach the supervisor.
      ...Object.keys(image.env).filter((name) => name !== "PATH"),
      ...NODE_VARIABLES,
      `${CONFIG_VARIABLE}=${JSON.stringify(config)}`,
    ],
    OpenStdin: true,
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
      ...resources(spec),
      ShmSize: SHARED_MEMORY_BYTES,
      PidsLimit: spec.processes,
      Ulimits: [{ Name: "core", Soft: 0, Hard: 0 }],
      // Stdout is the channel, and must not be written to the engine's disk.
      LogConfig: { Type: "none", Config: {} },
      Mounts: [{ Type: "volume", Source: toolsVolume, Target: TOOLS_MOUNT, ReadOnly: true }],
      Tmpfs: { [RUN_DIR]: "mode=711" },
    },
  };
}
