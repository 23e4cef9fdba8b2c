import type { ServiceConfig } from "../containers/config.js";
import type { RunningContainer } from "../containers/running-container.js";
import type { Authorized } from "../sandbox/authorized.js";
import type { Execution } from "./execution.js";

export interface ServiceHooks {
  /** Stores the container with this service, which then starts as the last step of setting up the sandbox. */
  addContainer(service: Authorized<ServiceConfig>): Promise<RunningContainer>;
  onAdded(container: RunningContainer): void;
}

/** Resolves once the service has started. It goes on running, so its result has no outcome. */
export async function runService({ request, stamp, log }: Execution<"service">, hooks: ServiceHooks): Promise<void> {
  const container = await hooks.addContainer(stamp(request.program));
  hooks.onAdded(container);
  await container.whenReady(container.ended, async () => log.result({ status: "started" }));
}
