import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { docker, sandboxesOf } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { quickEnv } from "../support/server-process.js";

export const ORDERS = fileURLToPath(new URL("../../examples/orders", import.meta.url));
export const LIBRARY = new URL("../../dist/client/index.js", import.meta.url).href;

/** Starts Node with a temporary folder of its own, and waits until it has a sandbox and says so. */
export async function startEmbedding(args, cwd = folderWith()) {
  const tmp = folderWith();
  const child = spawn(process.execPath, args, { cwd, env: { ...quickEnv, TMPDIR: tmp } });
  onTestFinished(() => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  child.stderr.pipe(process.stderr);
  await Promise.race([once(child.stdout, "data"), exited]);
  const sandboxes = await sandboxesOf(join(tmp, readdirSync(tmp)[0]));
  expect(sandboxes).not.toEqual([]);
  const leftovers = async () => [
    ...readdirSync(tmp),
    ...(await docker.listContainers({ all: true, filters: { id: sandboxes.map(({ Id }) => Id) } })),
  ];
  return { child, exited, leftovers };
}
