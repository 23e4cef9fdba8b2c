import type { ContainerImage } from "../protocol/containers.js";
import { ApiError } from "../protocol/errors.js";
import type { ServiceLogs, ServiceState } from "../protocol/service.js";
import { containerVariables } from "./config.js";
import type { RunningContainer } from "./running-container.js";
import { SANDBOX } from "./sandbox-handle.js";
import { mapToImageError } from "./setup-steps.js";

/** Starts the container's service before the sandbox is first used. The supervisor ignores a repeat. */
export function attachService(container: RunningContainer): void {
  const { service, spec } = container.config;
  if (!service) return;
  container[SANDBOX].addSetupStep("service", (sandbox) => {
    const { config } = container;
    const { sessionEnv: env, usesProxy } = containerVariables({ ...config, env: config.serviceEnv ?? config.env });
    const request = { ...service, env, usesProxy, mayBeRoot: spec.rootService ?? false };
    return mapToImageError(container, sandbox.startService(request));
  });
}

export async function readServiceState(container: RunningContainer, signal: AbortSignal): Promise<ServiceState> {
  assertHasService(container);
  return container[SANDBOX].use(signal, (sandbox) => mapToImageError(container, sandbox.serviceState()));
}

export async function readServiceLogs(
  container: RunningContainer,
  after: number,
  signal: AbortSignal,
): Promise<ServiceLogs> {
  assertHasService(container);
  const { start, base64, running } = await container[SANDBOX].use(signal, (sandbox) =>
    mapToImageError(container, sandbox.serviceOutput(after)),
  );
  return { base64, next: start + Buffer.byteLength(base64, "base64"), dropped: Math.max(0, start - after), running };
}

export async function describeImage(container: RunningContainer, signal: AbortSignal): Promise<ContainerImage> {
  const { entrypoint, cmd, user, workDir, healthcheck } = await container[SANDBOX].use(signal, (sandbox) =>
    mapToImageError(container, sandbox.imageProgram()),
  );
  return { object: "container.image", entrypoint, cmd, user, workdir: workDir, healthcheck: healthcheck ?? null };
}

function assertHasService({ config }: RunningContainer): void {
  if (!config.service)
    throw new ApiError(404, "no_service", "This container has no service. Create one with the option 'service'.");
}
