import { join } from "node:path";
import type { Logger } from "pino";
import { DockerRuntime } from "../sandbox/docker/docker-runtime.js";
import { resolveEndpoint } from "../sandbox/docker/endpoint.js";
import { Engine } from "../sandbox/docker/engine.js";
import { LocalRuntime } from "../sandbox/local/local-runtime.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { AppOptions } from "./options.js";

export async function createRuntime(
  settings: Settings,
  installationId: string,
  options: AppOptions,
  log: Logger,
): Promise<Runtime> {
  if (options.host) return new LocalRuntime(options.host, join(settings.data_dir, "local"));
  if (settings.runtime === "kubernetes") return kubernetesRuntime(settings, installationId, options, log);
  return new DockerRuntime({
    engine: new Engine(resolveEndpoint(process.env)),
    installationId,
    ephemeral: options.ephemeral ?? false,
    unref: options.unref,
    ociRuntime: settings.gvisor ? "runsc" : undefined,
    acceptMissingLimits: settings.accept_missing_limits,
    directSocket: settings.direct_socket,
    selfRemoving: options.selfRemoving,
    buildSettings: settings,
    onProgress: options.onProgress ?? ((line) => log.info(line)),
    log,
  });
}

/** Loads the Kubernetes client only when it is needed, because that takes a second. */
async function kubernetesRuntime(
  settings: Settings,
  installationId: string,
  options: AppOptions,
  log: Logger,
): Promise<Runtime> {
  if (settings.gvisor && !settings.runtime_class)
    throw new Error("On Kubernetes, gVisor is a RuntimeClass. Name it with the setting runtime_class.");
  const { Cluster } = await import("../sandbox/kubernetes/cluster.js");
  const { KubernetesRuntime } = await import("../sandbox/kubernetes/kubernetes-runtime.js");
  return new KubernetesRuntime(new Cluster(settings.namespace, settings.kubeconfig), {
    installationId,
    isThrowaway: Boolean(options.ephemeral || options.selfRemoving),
    registry: settings.image_registry,
    runtimeClass: settings.runtime_class,
    requests: {
      memoryBytes: settings.pod_memory_request,
      cpus: settings.pod_cpu_request,
      diskBytes: settings.pod_disk_request,
    },
    platform: settings.image_platform,
    startTimeoutMs: settings.pod_start_timeout_ms,
    log,
  });
}
