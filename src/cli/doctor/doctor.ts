import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isPodman } from "../../app/engine-tasks.js";
import { type Server, startServer } from "../../app/server.js";
import { checkDatabase } from "../../app/store-tasks.js";
import { LITERAL } from "../../models/literal.js";
import { formatSize } from "../../protocol/common.js";
import { policySettings } from "../../settings/policy.js";
import type { Settings } from "../../settings/schema.js";
import { messageOf } from "../../util/errors.js";
import { check } from "./check.js";
import { checkDomain } from "./domain.js";
import { checkContextWindow, checkModel } from "./model.js";
import { checkSandbox } from "./sandbox.js";

/** Tries the settings on a throwaway installation, so that a running server and its data are left alone. */
export async function doctor(settings: Settings, domains: string[] = []): Promise<void> {
  const data_dir = mkdtempSync(join(tmpdir(), "shellyard-doctor-"));
  const trial: Settings = {
    ...settings,
    data_dir,
    host: "127.0.0.1",
    port: 0,
    pool_size: 0,
    log_level: "silent",
    accept_open_network: true,
    // The checks are Shellyard's own commands, and nobody is there to approve them.
    approval: "never",
    policy: policySettings.parse({}),
  };
  process.on("exit", () => rmSync(data_dir, { recursive: true }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

  // Its sandboxes remove themselves. On Podman an ephemeral one would not use the channel that a server's does.
  const lifetime = settings.runtime === "docker" && (await isPodman()) ? { selfRemoving: true } : { ephemeral: true };
  const server = await startServer(trial, { ...lifetime, onProgress: (line) => console.log(`      ${line}`) });
  await examine(server, settings, domains).finally(server.close);
}

async function examine(server: Server, settings: Settings, domains: string[]): Promise<void> {
  const { runtime, models } = server;
  const { image, model, database_url } = settings;
  const hasEngine = await check("engine", async () => {
    const { description, cpus, memoryBytes } = await runtime.describe();
    return Number.isFinite(cpus)
      ? `${description}, with ${cpus} CPUs and ${formatSize(memoryBytes)} of memory`
      : description;
  });
  const hasImage = hasEngine && (await check("image", () => runtime.prepare(image).then(() => image)));
  if (hasImage && runtime.kind === "kubernetes") await check("network", () => checkPolicy(server, settings));
  if (hasImage) await checkSandbox(server, settings);
  // This comes after a sandbox has started, since a cluster shows only then what it changes.
  const { differences = [] } = (await runtime.describe().catch(() => undefined)) ?? {};
  for (const text of differences) console.log(`note  engine: ${text}`);
  for (const domain of hasImage ? domains : []) await checkDomain(server, domain);
  if (database_url) await check("database", () => checkDatabase(database_url));

  if (!model) return console.log("skip  model: add --model NAME to try a tool call against your model server");
  const works = await check("model", () => checkModel(models, model));
  // A small window can be why the model failed. An unknown one is not worth a line then.
  if (model !== LITERAL && (works || (await models.contextWindow(model).catch(() => undefined))))
    await check("context window", () => checkContextWindow(models, model, settings.context_window));
}

async function checkPolicy(server: Server, { accept_open_network }: Settings): Promise<string> {
  try {
    await server.checkIsolation();
    return "the NetworkPolicy is enforced, in both directions";
  } catch (error) {
    if (!accept_open_network) throw error;
    return `accepted by accept_open_network: ${messageOf(error).split(". ")[0]}`;
  }
}
