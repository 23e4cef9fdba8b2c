import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { removeInstallation } from "../dist/app/engine-tasks.js";
import { Box } from "../dist/client/box.js";
import { Transport } from "../dist/client/transport.js";

export const PACKAGE_ROOT = fileURLToPath(new URL("..", import.meta.url));

export type Server = Awaited<ReturnType<typeof startServer>>;

/** `shellyard serve` in a process of its own, with its store, turn log and request log, behind a stored key. */
export async function startServer(scratchDir: string, settings: Record<string, unknown> = {}, root = PACKAGE_ROOT) {
  const dataDir = mkdtempSync(join(scratchDir, "server-"));
  const env = Object.fromEntries([
    ...Object.entries(process.env).filter(([name]) => !name.startsWith("SHELLYARD_")),
    ...Object.entries({ port: 0, data_dir: dataDir, ...settings }).map(([name, value]) => [
      `SHELLYARD_${name.toUpperCase()}`,
      String(value),
    ]),
  ]);
  const cli = join(root, "dist/cli/main.js");
  const made = execFileSync(process.execPath, [cli, "keys", "create", "bench"], { env, cwd: dataDir, stdio: "pipe" });
  const key = /sk-shellyard-\w+/.exec(String(made))[0];

  const startedAt = performance.now();
  const stdio = ["ignore", "pipe", openSync(join(dataDir, "server.log"), "w")];
  const child = spawn(process.execPath, [cli, "serve"], { env, cwd: dataDir, stdio });
  const exited = once(child, "exit");
  const [greeting] = await Promise.race([once(child.stdout, "data"), exited]);
  const baseUrl = /Base URL +(\S+)/.exec(String(greeting))?.[1];
  if (!baseUrl) throw new Error(readFileSync(join(dataDir, "server.log"), "utf8"));
  const transport = new Transport(baseUrl, key);

  return {
    dataDir,
    startedAt,
    pid: child.pid,
    boxOf: (container) => new Box({ transport, forget() {} }, container, {}),
    async call(method: string, path: string, body?: object) {
      const request = transport.open(method, path, { "content-type": "application/json" });
      const answer = await transport.answerTo(request.end(body && JSON.stringify(body)));
      return { headers: answer.headers, body: await json(answer) };
    },
    async [Symbol.asyncDispose]() {
      transport.close();
      child.kill();
      await exited;
      await removeInstallation(dataDir);
    },
  };
}
