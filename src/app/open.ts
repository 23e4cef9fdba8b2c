import type { Settings } from "../settings/schema.js";
import { DiskReserve } from "../store/data-dir/disk-reserve.js";
import { openStore } from "../store/store.js";
import type { Lifecycle } from "./lifecycle.js";
import { createLifecycle } from "./lifecycle.js";
import type { AppOptions } from "./options.js";
import type { Parts } from "./wire.js";
import { wire } from "./wire.js";

export type App = Parts & Lifecycle;

/** Builds and starts Shellyard for a program that serves no HTTP, and so has no peers. */
export async function openApp(settings: Settings, options: AppOptions = {}): Promise<App> {
  const app = await buildApp({ ...settings, database_url: undefined }, options);
  try {
    await app.start("");
    return app;
  } catch (error) {
    await app.close();
    throw error;
  }
}

/** Opens the store and builds the parts on it. The caller starts the result. */
export async function buildApp(settings: Settings, options: AppOptions = {}): Promise<App> {
  const isThrowaway = options.ephemeral || options.selfRemoving;
  // A throwaway installation must not join the one that the variables may describe.
  const databaseUrl = isThrowaway ? undefined : settings.database_url;
  const disk = isThrowaway ? undefined : new DiskReserve(settings.data_dir);
  disk?.makeRoom();
  const store = await openStore(settings.data_dir, { databaseUrl });
  try {
    disk?.refill();
    const parts = await wire({ ...settings, database_url: databaseUrl }, store, disk, options);
    return { ...parts, ...createLifecycle(parts, options.unref) };
  } catch (error) {
    await store.close();
    throw error;
  }
}
