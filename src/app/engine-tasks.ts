import { rm } from "node:fs/promises";
import { pino } from "pino";
import { errors } from "../protocol/errors.js";
import { buildContext, inRegistry } from "../sandbox/build-context.js";
import { DockerRuntime } from "../sandbox/docker/docker-runtime.js";
import { resolveEndpoint } from "../sandbox/docker/endpoint.js";
import { Engine } from "../sandbox/docker/engine.js";
import { Images } from "../sandbox/docker/images.js";
import { parseImageName } from "../sandbox/image-name.js";
import type { Capacity } from "../sandbox/runtime.js";
import { TOOLS_IMAGE } from "../sandbox/supervisor-setup.js";
import type { Settings } from "../settings/schema.js";
import { openStore } from "../store/store.js";

/** Tasks on a Docker engine that need no running server. */

const openDockerRuntime = (installationId: string) =>
  new DockerRuntime({
    engine: new Engine(resolveEndpoint(process.env)),
    installationId,
    log: pino({ enabled: false }),
    onProgress: () => {},
  });

/** Builds and tags the images, and resolves with the names to push them under. */
export async function buildImages(
  names: string[],
  settings: Settings,
  onProgress: (line: string) => void,
): Promise<string[]> {
  const engine = new Engine(resolveEndpoint(process.env));
  const images = new Images(engine, { buildSettings: settings, platform: settings.image_platform, onProgress });
  const references: string[] = [];
  for (const name of new Set([TOOLS_IMAGE, ...names])) {
    if (!buildContext(name)) throw errors.unknownOwnImage(name);
    const { id, reference } = await images.get(name);
    const pushed = inRegistry(settings.image_registry, reference);
    const { repository: repo, version: tag } = parseImageName(pushed);
    await engine.call(engine.docker.getImage(id).tag({ repo, tag }));
    references.push(pushed);
  }
  return references;
}

export const engineCapacity = (): Promise<Capacity> => openDockerRuntime("").describe();

/** An engine that does not answer counts as Docker. */
export const isPodman = (): Promise<boolean> => new Engine(resolveEndpoint(process.env)).isPodman().catch(() => false);

/** Removes a data folder and its sandboxes, even one that was made and never started. Fails if a server holds it. */
export async function removeInstallation(dataDir: string): Promise<void> {
  const store = await openStore(dataDir);
  await store.close();
  try {
    const runtime = openDockerRuntime(store.installationId);
    await Promise.all((await runtime.list()).map((id) => runtime.remove(id)));
  } finally {
    await rm(dataDir, { recursive: true, force: true, maxRetries: 3 });
  }
}
