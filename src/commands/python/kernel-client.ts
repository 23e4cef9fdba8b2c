import { readFileSync } from "node:fs";
import type { Outcome } from "../../channel/messages.js";
import { packagePath } from "../../util/package-path.js";
import { MAX_FIGURES } from "./figures.js";

/**
 * Python that keeps its state. A kernel stays in the sandbox as a background process, and each call is an ordinary
 * command that talks to it, so it is run once, capped and cancelled like any other.
 */

const source = (name: string): string => readFileSync(packagePath(`dist/commands/python/${name}`), "utf8");
const CLIENT = source("client.py");
const RELAY = source("relay.py");
const SOURCES = Object.fromEntries(
  ["kernel.py", "shellyard_display.py", "shellyard_events.py", "shellyard_figures.py", "shellyard_streams.py"].map(
    (name) => [name, source(name)],
  ),
);

/** `-I` keeps a file such as /mnt/data/json.py from standing in for the standard library. */
export const COMMAND = `python3 -I -S -c 'import json, sys; request = json.load(sys.stdin.buffer); exec(request["client"])'`;

/** How long interrupted code has to stop before its kernel is killed. */
const GRACE_MS = 3000;
/**
 * `client.py` enforces the timeout, because it can interrupt code without killing the kernel. The command's own timeout
 * comes this much later.
 */
export const BACKSTOP_MS = 20_000;
export const NOT_FOUND_EXIT_CODE = 127;
export const NO_PYTHON = "This container's image has no python3. Use one that has, such as shellyard/data.";
/** `client.py` exits with this after it has interrupted the code. */
const TIMEOUT_EXIT_CODE = 124;

interface Call {
  code: string;
  /** The kernel's folder. */
  home: string;
  limitMs: number;
  /** Where a new kernel starts. */
  cwd?: string | null | undefined;
  /** The folder for a model's figures. Without it, the client prints events. */
  figures?: string;
}

/** Returns the stdin of `COMMAND`. */
export function toClientInput({ code, home, limitMs, cwd, figures }: Call): string {
  const grace = GRACE_MS / 1000;
  return JSON.stringify({
    client: figures ? CLIENT : RELAY + CLIENT,
    sources: SOURCES,
    home,
    cwd,
    seconds: limitMs / 1000,
    setting: figures ? "command_timeout_ms" : "max_command_timeout_ms",
    grace,
    // A kernel that a released server started may still be running, so these keys cannot be renamed.
    cell: { code, grace, figures: figures ?? null, most_figures: MAX_FIGURES },
  });
}

export const outcomeOfCode = (outcome: Outcome): Outcome =>
  outcome.type === "exit" && outcome.exit_code === TIMEOUT_EXIT_CODE ? { type: "timeout" } : outcome;
