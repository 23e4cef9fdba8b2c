import { containerVariables } from "../commands/shell.js";
import { ApiError, errors } from "../protocol/errors.js";
import type { ServiceState } from "../protocol/service.js";
import { SupervisorError } from "../sandbox/channel-errors.js";
import type { RunningContainer } from "./running-container.js";

/** What an image brings that Shellyard runs: a shell, and on request its own program as a service. */

export function requireShell(container: RunningContainer): void {
  if (container.config.spec.image.startsWith("shellyard/")) return;
  container.prepareWith("shell", () => mapToImageError(container, container.claim.sandbox.checkShell()));
}

export function attachService(container: RunningContainer): void {
  const { service, spec } = container.config;
  if (!service) return;
  container.prepareWith("service", () => {
    const { sessionEnv: env, usesProxy } = containerVariables(container.config);
    const request = { ...service, env, usesProxy, mayBeRoot: spec.rootService ?? false };
    return mapToImageError(container, container.claim.sandbox.startService(request));
  });
}

export async function serviceState(container: RunningContainer, signal: AbortSignal): Promise<ServiceState> {
  if (!container.config.service)
    throw new ApiError(404, "no_service", "This container has no service. Create one with the option 'service'.");
  return container.use(signal, (sandbox) => mapToImageError(container, sandbox.serviceState()));
}

const mapToImageError = <Result>({ config }: RunningContainer, work: Promise<Result>): Promise<Result> =>
  work.catch((error) => {
    throw error instanceof SupervisorError ? errors.imageUnavailable(config.spec.image, `${error.message}.`) : error;
  });
