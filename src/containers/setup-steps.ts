import type { Runtime } from "../sandbox/runtime.js";
import type { RunningContainer } from "./running-container.js";

/**
 * A container is stored before its sandbox has started, or has its own limits. Its row says so until its first use,
 * so a server that dies in between leaves the rest to the next.
 */
export function completeSandbox(container: RunningContainer, runtime: Runtime): void {
  const { config, claim } = container;
  if (!config.needsResize && !config.mayNotExist) return;
  container.prepareWith("sandbox", async () => {
    if (config.needsResize) await runtime.resize(claim.sandbox.id, config.spec).then(() => container.status());
    Object.assign(config, { needsResize: undefined, mayNotExist: undefined });
    await container.saveConfig();
  });
}
