import { existsSync } from "node:fs";
import type { Box } from "../../client/box.js";
import { Glob } from "../../client/files/glob.js";
import { Shellyard } from "../../client/shellyard.js";
import type { Warning } from "../../protocol/warnings.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { oneLine } from "../../util/escape.js";
import { connect, givenUrl } from "../connect.js";
import { pluralize, say } from "../print.js";
import { killedBy, OWN_FAILURE } from "./exit-codes.js";
import type { RunFlags } from "./flags.js";

/** Returns the exit code. */
export async function run(words: string[], flags: RunFlags): Promise<number> {
  const interruption = new AbortController();
  const { signal } = interruption;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // A second signal exits at once. The sandboxes then remove themselves.
    process.on(name, () => (signal.aborted ? process.exit(killedBy(name)) : interruption.abort(name)));
  }
  for (const output of [process.stdout, process.stderr]) output.on("error", () => {});

  let yard: Shellyard | undefined;
  try {
    check(flags);
    const onWarning = ({ message }: Warning) => say(`Warning: ${message}`);
    yard = givenUrl(flags)
      ? Shellyard.connect({ ...connect(flags), onWarning })
      : await Shellyard.embedded({ onProgress: say, onWarning });
    return await runIn(yard, words, flags, signal);
  } catch (error) {
    if (signal.aborted) return killedBy(signal.reason);
    if (codeOf(error) === "EPIPE") return killedBy("SIGPIPE");
    say(messageOf(error));
    return OWN_FAILURE;
  } finally {
    await yard?.close().catch((error) => say(`Cleaning up failed: ${messageOf(error)}`));
  }
}

/** Checks the flags first, so that a mistake does not show only after an hour of tests. */
function check({ include = [], artifact = [], service = [] }: RunFlags): void {
  for (const pattern of [...include, ...artifact]) Glob.parse(pattern);
  if (new Set(service.map(({ name }) => name)).size < service.length)
    throw new Error("Two services have one name. Give each --service its own.");
}

async function runIn(yard: Shellyard, words: string[], flags: RunFlags, signal: AbortSignal): Promise<number> {
  const box = await prepare(yard, flags, signal);
  const { exitCode, timedOut, notes } = await box.exec(words.length === 1 ? words.join("") : words, {
    stdin: process.stdin.isTTY ? undefined : process.stdin,
    stdout: process.stdout,
    stderr: process.stderr,
    timeoutMs: flags.timeout,
    signal,
  });
  for (const note of notes) say(note);
  if (timedOut) say("The command timed out. --timeout gives it longer.");

  const hasArtifacts = await saveArtifacts(box, flags, signal);
  if (exitCode !== 0) return exitCode < 0 ? OWN_FAILURE : exitCode;
  if (flags.saveSnapshot) {
    const snapshot = await box.snapshot({ signal, expiresInSeconds: 3600 });
    await yard.snapshots.export(snapshot, flags.saveSnapshot, { signal });
    await yard.snapshots.delete(snapshot);
  }
  return hasArtifacts ? 0 : OWN_FAILURE;
}

async function prepare(yard: Shellyard, flags: RunFlags, signal: AbortSignal): Promise<Box> {
  const { image, memory, cpus, user, allow, include, env = [], service = [], snapshot: file } = flags;
  const started = service.map(async (options) => [options.name, await yard.create({ ...options, signal })] as const);
  // All must have settled before a failure closes the yard, or a late one would be left on a remote server.
  await Promise.allSettled(started);
  const links = Object.fromEntries(await Promise.all(started));

  if (file && !existsSync(file)) say(`There is no snapshot ${file}, so the container starts without one.`);
  const snapshot = file && existsSync(file) ? await yard.snapshots.import(file, { signal }) : undefined;
  const box = await yard
    .create({ name: "run", image, memory, cpus, user, allow, env: Object.fromEntries(env), links, snapshot, signal })
    .finally(() => snapshot && yard.snapshots.delete(snapshot));
  await box.copyIn(".", ".", { gitignore: true, include, signal });
  return box;
}

/** Resolves with whether every artifact was copied. One that fails does not stop the others. */
async function saveArtifacts(box: Box, { artifact = [], artifactDir = "." }: RunFlags, signal: AbortSignal) {
  let succeeded = true;
  for (const glob of artifact) {
    try {
      const { copied, skipped } = await box.copyArtifacts(glob, artifactDir, { signal });
      for (const { path, reason } of skipped) say(`Skipped ${oneLine(`${path}: ${reason}`)}.`);
      say(copied.length > 0 ? `Copied ${pluralize(copied.length, "file")} for ${glob}.` : `No file matches ${glob}.`);
    } catch (error) {
      signal.throwIfAborted();
      say(`Copying ${glob} failed: ${messageOf(error)}`);
      succeeded = false;
    }
  }
  return succeeded;
}
