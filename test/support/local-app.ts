import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { owner } from "../../src/access/caller.js";
import { openApp } from "../../src/app/open.js";
import { loadSettings } from "../../src/settings/load.js";
import { newDataDir } from "./server.js";

/** Shellyard with no engine and no HTTP. Its commands run on this machine, so they must be harmless. */
export async function localAppForFile(flags = {}) {
  const [dataDir, workDir] = [newDataDir(), newDataDir()];
  const settingsWith = (more) =>
    loadSettings({ env: {}, flags: { data_dir: dataDir, pool_size: 0, log_level: "silent", ...flags, ...more } });
  const app = await openApp(settingsWith({}), { host: { workDir, env: { PATH: process.env.PATH } } });
  afterAll(async () => {
    for (const container of app.containers.running) container.end();
    await app.close();
    for (const dir of [dataDir, workDir]) rmSync(dir, { recursive: true });
  });
  return { app, dataDir, pathOf: (name) => join(workDir, name), callerWith: (more = {}) => owner(settingsWith(more)) };
}
