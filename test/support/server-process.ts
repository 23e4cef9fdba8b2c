import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { flagFor } from "../../src/settings/load.js";
import { API_KEY, apiAt } from "./api.js";
import { backendSettings } from "./backend.js";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** The developer's own settings must not reach a test's server. */
export const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("SHELLYARD_")),
);

/** For a process of Shellyard's own. Reading extra certificates would be a third of its start, and tests bring their own. */
export const quickEnv = { ...cleanEnv, NODE_EXTRA_CA_CERTS: "", SHELLYARD_DESCRIBE_ENVIRONMENT: "false" };

/** `shellyard serve` as a process of its own, which a test can kill. */
export async function spawnServer(dataDir, flags = [], env = { SHELLYARD_API_KEY: API_KEY }, cli = CLI) {
  const backend = Object.entries(backendSettings(dataDir)).flatMap(([key, value]) => [flagFor(key), value]);
  const args = [cli, "serve", "--port", "0", "--pool-size", "0", "--data-dir", dataDir, ...backend, ...flags];
  const child = spawn(process.execPath, args, { cwd: dataDir, env: { ...quickEnv, ...env } });
  const printed = { stdout: "", stderr: "" };
  const exited = once(child, "close");

  const baseUrl = await new Promise((resolve, reject) => {
    child.stderr.on("data", (text) => {
      printed.stderr = (printed.stderr + text).slice(-100_000);
    });
    child.stdout.on("data", (text) => {
      printed.stdout += text;
      if (printed.stdout.includes("curl")) resolve(/Base URL +(\S+)/.exec(printed.stdout)[1]);
    });
    exited.then(() => reject(new Error(printed.stderr)));
  });

  return {
    ...apiAt(baseUrl),
    printed,
    pid: child.pid,
    // Only Linux keeps the peak. Elsewhere the present size stands in for it.
    peakMemoryMb: () =>
      process.platform === "linux"
        ? peakMemoryMb(readFileSync(`/proc/${child.pid}/status`, "utf8"))
        : Number(execSync(`ps -o rss= -p ${child.pid}`)) / 1024,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      return (await exited)[0];
    },
  };
}

export const peakMemoryMb = (procStatus) => Number(/VmHWM:\s+(\d+)/.exec(procStatus)[1]) / 1024;

/** The variables of a server that dies if its heap passes 1 GB. */
export const CAPPED_HEAP = { SHELLYARD_API_KEY: API_KEY, NODE_OPTIONS: "--max-old-space-size=1024" };
