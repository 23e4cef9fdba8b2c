import type { Logger } from "pino";
import type { Settings } from "../settings/schema.js";
import {
  findRelocation,
  type Relocation,
  recordLocation,
  renameInstallation,
} from "../store/data-dir/database-location.js";
import type { Store } from "../store/store.js";
import { DAY_MS } from "../util/time.js";
import type { AppOptions } from "./options.js";
import { createRuntime } from "./runtimes.js";

/**
 * Two servers with one installation id would remove each other's sandboxes, so a database that is not the file it was
 * gets a new id. A copy also gives up its running containers, and a moved folder keeps them.
 */
export async function claimInstallation(
  store: Store,
  settings: Settings,
  options: AppOptions,
  log: Logger,
): Promise<Relocation> {
  if (store.isShared) return "none";
  let relocation = await findRelocation(store, settings.data_dir);
  if (relocation === "new_file" && (await isUsedElsewhere(store, settings, options, log))) relocation = "copy";
  if (relocation === "copy")
    await store.containers.expireAllWithSandbox(Math.round(Date.now() + settings.retention_days * DAY_MS));
  if (relocation !== "none") await renameInstallation(store);
  await recordLocation(store, settings.data_dir);
  return relocation;
}

/** A stopped server leaves only its containers' sandboxes, so any other means that the original is in use. Without an engine to ask, the start fails. */
async function isUsedElsewhere(store: Store, settings: Settings, options: AppOptions, log: Logger): Promise<boolean> {
  if (!(await store.containers.usesSandboxes())) return false;
  const runtime = await createRuntime(settings, store.installationId, options, log);
  const present = await runtime.list();
  return (await store.containers.sandboxesInUse(present)).size < present.length;
}
