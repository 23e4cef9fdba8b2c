import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Shellyard } from "shellyard";
import { afterAll, expect, onTestFinished } from "vitest";
import { docker, sandboxesOf } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { quickEnv } from "../support/server-process.js";

export const ORDERS = fileURLToPath(new URL("../fixtures/orders", import.meta.url));
export const LIBRARY = new URL("../../dist/client/index.js", import.meta.url).href;

/** The files of a BusyBox image with the user `app`, who is also in the group `staff`. */
export const APP_USER = {
  "etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1500:1500::/home/app:/bin/sh\n",
  "etc/group": "root:x:0:app\napp:x:1500:\nstaff:x:50:other,app\n",
};

/** A service that runs this JavaScript. */
export const nodeService = (script, more = {}) => ({ service: { command: ["node", "-e", script] }, ...more });

/** An embedded yard for a file's tests. `warned()` takes the warnings since it was last called. */
export async function yardForFile() {
  const warnings = [];
  const yard = await Shellyard.embedded({ onWarning: (warning) => warnings.push(warning) });
  afterAll(() => yard.close());
  return { yard, warned: () => warnings.splice(0) };
}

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
