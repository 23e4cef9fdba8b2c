import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";
import { startServer } from "../../src/app/server.js";
import { loadSettings } from "../../src/settings/load.js";
import { API_KEY, apiAt } from "./api.js";
import { backendSettings } from "./backend.js";
import { removeSandboxes } from "./engine.js";
import { startScriptedUpstream } from "./scripted-upstream.js";

export const newDataDir = () => mkdtempSync(join(tmpdir(), "shellyard-test-"));

/** A server of its own installation, on the real engine, whose upstream is scripted. */
async function start(settings, options) {
  const upstream = await startScriptedUpstream();
  const dataDir = newDataDir();
  const defaults = {
    port: 0,
    api_key: API_KEY,
    data_dir: dataDir,
    log_level: "silent",
    // A warm pool and the probe of an image each start sandboxes, which only the tests of those features need.
    pool_size: 0,
    describe_environment: false,
    upstream_url: upstream.url,
    ...backendSettings(dataDir),
  };
  const server = await startServer(loadSettings({ env: {}, flags: { ...defaults, ...settings } }), options);
  const close = async () => {
    await server.close();
    await upstream.close();
    await removeSandboxes(dataDir);
    rmSync(dataDir, { recursive: true });
  };
  return { ...apiAt(server.baseUrl), upstream, dataDir, close };
}

export async function serverForFile(settings = {}, options = {}) {
  const server = await start(settings, options);
  afterAll(server.close);
  return server;
}

export async function serverForTest(settings = {}, options = {}) {
  const server = await start(settings, options);
  onTestFinished(server.close);
  return server;
}
