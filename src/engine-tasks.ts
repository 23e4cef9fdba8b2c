import { rm } from "node:fs/promises";
import { pino } from "pino";
import { DockerRuntime } from "./sandbox/docker/docker-runtime.js";
import { Engine, resolveEndpoint } from "./sandbox/docker/engine.js";
import type { Capacity } from "./sandbox/runtime.js";
import { openStore } from "./store/store.js";

/** What the embedded library needs of the engine before its server has started, and after it has gone. */

const runtimeOf = (installationId: string) =>
  new DockerRuntime({
    engine: new Engine(resolveEndpoint(process.env)),
    installationId,
    log: pino({ enabled: false }),
    onProgress: () => {},
  });

export const engineCapacity = (): Promise<Capacity> => runtimeOf("").describe();

/** Removes a data folder and its sandboxes, even one that was made and never started. Fails if a server holds it. */
export async function removeInstallation(dataDir: string): Promise<void> {
  const store = await openStore(dataDir);
  await store.close();
  try {
    const runtime = runtimeOf(store.installationId);
    await Promise.all((await runtime.list()).map((id) => runtime.remove(id)));
  } finally {
    await rm(dataDir, { recursive: true, force: true, maxRetries: 3 });
  }
}
