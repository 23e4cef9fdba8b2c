import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Shellyard } from "../dist/client/index.js";
import { removeInstallation } from "../src/app/engine-tasks.js";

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
  const apiKey = /sk-shellyard-\w+/.exec(String(made))[0];

  const startedAt = performance.now();
  const stdio = ["ignore", "pipe", openSync(join(dataDir, "server.log"), "w")];
  const child = spawn(process.execPath, [cli, "serve"], { env, cwd: dataDir, stdio });
  const exited = once(child, "exit");
  const [greeting] = await Promise.race([once(child.stdout, "data"), exited]);
  const baseUrl = /Base URL +(\S+)/.exec(String(greeting))?.[1];
  if (!baseUrl) throw new Error(readFileSync(join(dataDir, "server.log"), "utf8"));
  const yard = Shellyard.connect({ baseUrl, apiKey });
  const agent = new Agent({ keepAlive: true });
  const headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };

  return {
    dataDir,
    startedAt,
    pid: child.pid,
    baseUrl,
    apiKey,
    yard,
    async call(method: string, path: string, body?: object) {
      const sent = request(baseUrl + path, { method, agent, headers }).end(body && JSON.stringify(body));
      const [answer] = await once(sent, "response");
      const reply = await json(answer);
      if (answer.statusCode !== 200) throw new Error(JSON.stringify(reply));
      return { headers: answer.headers, body: reply };
    },
    async [Symbol.asyncDispose]() {
      agent.destroy();
      await yard.close();
      child.kill();
      await exited;
      await removeInstallation(dataDir);
    },
  };
}
