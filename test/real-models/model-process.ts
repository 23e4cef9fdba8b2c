import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../support/free-port.js";

const START_TIMEOUT_MS = 120_000;

/**
 * Runs a model server on a free loopback port, and waits until `readyPath` answers. `prepare` gets the port and a
 * temporary folder, and returns the command. The folder is also the server's home, so nothing of the developer's own
 * set-up reaches it.
 */
export async function startModelProcess(readyPath, prepare) {
  const folder = mkdtempSync(join(tmpdir(), "shellyard-test-"));
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  let child;
  let ended;
  let log = "";
  const stop = async () => {
    child?.kill();
    await ended;
    rmSync(folder, { recursive: true, force: true });
  };

  try {
    const command = await prepare({ folder, port });
    const env = { PATH: process.env.PATH, HOME: folder, ...command.env };
    // A line from the manual takes the place of the arguments.
    child = command.line
      ? spawn("bash", ["-c", `PATH=${dirname(command.program)}:$PATH exec env ${command.line}`], { cwd: folder, env })
      : spawn(command.program, command.args, { cwd: folder, env });
    ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
    for (const output of [child.stdout, child.stderr]) {
      output.on("data", (text) => {
        log = (log + text).slice(-100_000);
      });
    }
    const deadline = AbortSignal.timeout(START_TIMEOUT_MS);
    while (!(await fetch(origin + readyPath, { signal: deadline }).catch(() => undefined))?.ok) {
      const hasEnded = await Promise.race([ended.then(() => true), sleep(100, false)]);
      if (hasEnded || deadline.aborted) throw new Error(`${command.program} did not start:\n${log}`);
    }
    return { origin, url: `${origin}/v1`, folder, env, log: () => log, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
