import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished } from "vitest";
import { agentDataDirs } from "../../src/turn-log/files.js";
import { quoteAll } from "../../src/util/shell-quote.js";
import { removeSandboxes } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";
import { CLI, quickEnv } from "../support/server-process.js";

export const CTRL_C = "\x03";
export const CTRL_D = "\x04";

/** A program that a test watches while it runs. It is ended with the test. */
export function watch(program, args, { env = {}, cwd } = {}) {
  const child = spawn(program, args, { cwd, env: { ...quickEnv, ...env } });
  const exited = once(child, "close").then(([code]) => code);
  let raw = "";
  let read = 0;
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (raw += text));
  child.stdin.on("error", () => {});
  onTestFinished(async () => {
    child.kill();
    await exited;
  });

  const text = () => stripVTControlCharacters(raw).replaceAll("\r", "");
  /** Waits for text after that which was last waited for. */
  const sees = async (wanted) => {
    await expect.poll(() => text().slice(read)).toContain(wanted);
    read = text().indexOf(wanted, read) + wanted.length;
  };
  const press = (keys) => child.stdin.write(keys);
  const answer = (prompt, line) => sees(prompt).then(() => press(`${line}\r`));
  return { child, exited, raw: () => raw, text, sees, press, answer };
}

export const watchShellyard = (args, options?) => watch(process.execPath, [CLI, ...args], options);

/** `script` gives the program a real terminal. On Linux, the shell text `before` runs in it first. */
export function inTerminal(args, { before = ":", ...options }) {
  const words = [process.execPath, CLI, ...args];
  const scriptArgs =
    process.platform === "linux"
      ? ["-qec", `${before}; exec ${quoteAll(words)}`, "/dev/null"]
      : ["-q", "/dev/null", ...words];
  return watch("script", scriptArgs, { ...options, env: { TERM: "xterm", ...options?.env } });
}

/** `shellyard agent` on a data folder of its own, with a scripted model. */
export async function agentSetUp(dataDir = folderWith()) {
  const upstream = await startScriptedUpstream();
  onTestFinished(async () => {
    await upstream.close();
    for (const dir of agentDataDirs(dataDir)) if (existsSync(join(dir, "shellyard.db"))) await removeSandboxes(dir);
  });
  const withDefaults = (options) => ({
    cwd: dataDir,
    ...options,
    env: { SHELLYARD_DATA_DIR: dataDir, ...options?.env },
  });
  return {
    dataDir,
    upstream,
    scripted: ["--upstream", upstream.url, "--model", "scripted"],
    run: (args, options?) => shellyard(["agent", ...args], withDefaults(options)),
    start: (args, options?) => watchShellyard(["agent", ...args], withDefaults(options)),
    open: (args, options?) => inTerminal(["agent", ...args], withDefaults(options)),
    log: (...args) => shellyard(["log", ...args], withDefaults({})),
    /** All that the model was sent in its last call. */
    lastPrompt: () => JSON.stringify(upstream.requests.at(-1).body),
  };
}

export const LITERAL = ["--model", "literal"];
