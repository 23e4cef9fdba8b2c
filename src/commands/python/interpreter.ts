import { readFileSync } from "node:fs";
import type { FileEntry } from "../../channel/messages.js";
import { WORK_DIR } from "../../containers/files/paths.js";
import { contentOf, listUnder } from "../../containers/files/sandbox-files.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { ApiError } from "../../protocol/errors.js";
import { type CommandResult, noteLine } from "../../protocol/exec.js";
import type { Settings } from "../../settings/schema.js";
import { readWhole } from "../../uploads/content.js";
import { type ExecOptions, exec } from "../shell.js";

/**
 * Python that keeps its state. A kernel stays in the sandbox as a background process, and each call is an ordinary
 * command that talks to it, so it is run once, capped and cancelled like any other.
 */

const source = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");
const CLIENT = source("client.py");
const SOURCES = Object.fromEntries(["kernel.py", "shellyard_figures.py"].map((name) => [name, source(name)]));

/** `-I` keeps a file such as /mnt/data/json.py from standing in for the standard library. */
const COMMAND = `python3 -I -S -c 'import json, sys; request = json.load(sys.stdin.buffer); exec(request["client"])'`;

/** How long interrupted code has to stop before its kernel is killed. */
const GRACE_MS = 3000;
/** The client keeps the time, to interrupt and not kill. The command's own timeout is a backstop, this much later. */
const BACKSTOP_MS = 20_000;
const NOT_FOUND = 127;

const MAX_FIGURES = 20;
const MAX_FIGURE_BYTES = 20 << 20;
const PNG_SIGNATURE = Buffer.from("89504e470d0a1a0a", "hex");

export interface Figure extends FileEntry {
  /** Absent once a call's figures are too large for a response. */
  png: Buffer | undefined;
}

export async function runPython(
  container: RunningContainer,
  code: string,
  settings: Settings,
  options: Pick<ExecOptions, "callId" | "signal" | "onStart">,
): Promise<{ logs: string; figures: Figure[] }> {
  const { callId, signal } = options;
  const limitMs = Math.min(settings.command_timeout_ms, settings.max_command_timeout_ms);
  const folder = `${WORK_DIR}/.figures/${callId}`;
  const grace = GRACE_MS / 1000;
  const stdin = JSON.stringify({
    client: CLIENT,
    sources: SOURCES,
    home: `/tmp/.shellyard-python-${container.id}`,
    seconds: limitMs / 1000,
    grace,
    cell: { code, grace, figures: folder, most_figures: MAX_FIGURES },
  });
  const request = { commands: [COMMAND], stdin, timeout_ms: limitMs + BACKSTOP_MS };
  const limits = { ...settings, max_command_timeout_ms: request.timeout_ms };

  const [result] = await container.runExclusive(signal, () =>
    exec(container, request, limits, { ...options, stateless: true }),
  );
  signal.throwIfAborted();
  return { logs: result ? formatLogs(result) : "", figures: await readFigures(container, folder, signal) };
}

function formatLogs({ stdout, stderr, outcome }: CommandResult): string {
  const logs = stdout && stderr && !stdout.endsWith("\n") ? `${stdout}\n${stderr}` : stdout + stderr;
  const note =
    outcome.type === "timeout"
      ? ["The code timed out (command_timeout_ms). Its variables may be lost."]
      : outcome.exit_code === NOT_FOUND
        ? ["This container's image has no python3. Use one that has, such as shellyard/full."]
        : [];
  return logs + noteLine(logs, note);
}

async function readFigures(container: RunningContainer, folder: string, signal: AbortSignal): Promise<Figure[]> {
  const figures: Figure[] = [];
  let room = MAX_FIGURE_BYTES;
  try {
    const entries = await listUnder(container, folder, MAX_FIGURES, signal);
    for (const entry of entries.sort((a, b) => (a.path < b.path ? -1 : 1))) {
      room -= entry.bytes;
      const png = room >= 0 ? await readWhole(contentOf(container, entry, signal)) : undefined;
      if (!png || png.subarray(0, PNG_SIGNATURE.length).equals(PNG_SIGNATURE)) figures.push({ ...entry, png });
    }
  } catch (error) {
    // The code may have spoiled its own figures, which is no reason to lose its logs.
    if (!(error instanceof ApiError) || signal.aborted || container.ended.aborted) throw error;
  }
  return figures;
}
