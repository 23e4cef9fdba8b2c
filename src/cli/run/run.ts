import { existsSync } from "node:fs";
import type { Box } from "../../client/box.js";
import type { ServerProcess } from "../../client/embedded/start.js";
import { Shellyard } from "../../client/shellyard.js";
import type { Warning } from "../../protocol/warnings.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { connect } from "../connect.js";
import { killedBy, OWN_FAILURE } from "../exit-codes.js";
import { say, warn } from "../print.js";
import { saveArtifacts } from "./artifacts.js";
import { Cache } from "./cache.js";
import { checkFlags } from "./check.js";
import { execute, runSetup } from "./execute.js";
import { explainEnding, inTermsOfFlags } from "./explain.js";
import type { RunFlags } from "./run-flags.js";
import { Services } from "./services.js";
import { Workspace } from "./workspace.js";

/** After a signal and the command's grace period, this is left for the artifacts and for cleaning up. */
const WIND_DOWN_MS = 30_000;

interface Run {
  yard: Shellyard;
  services: Services;
  flags: RunFlags;
  signal: AbortSignal;
}

/** Returns the exit code. Without a process for an embedded server, it uses the server that the flags name. */
export async function run(words: string[], flags: RunFlags, embedded: ServerProcess | undefined): Promise<number> {
  const signal = watchSignals(flags.grace + WIND_DOWN_MS);
  for (const output of [process.stdout, process.stderr]) output.on("error", () => {});

  let yard: Shellyard | undefined;
  let services: Services | undefined;
  try {
    checkFlags(flags);
    const onWarning = ({ message }: Warning) => warn(message);
    yard = embedded
      ? await Shellyard.embeddedIn(embedded, { onProgress: say, onWarning })
      : Shellyard.connect({ ...connect(flags), onWarning });
    services = new Services(yard, flags);
    return await runIn({ yard, services, flags, signal }, words);
  } catch (error) {
    if (signal.aborted) return killedBy(signal.reason);
    if (codeOf(error) === "EPIPE") return killedBy("SIGPIPE");
    say(inTermsOfFlags(messageOf(error)));
    return OWN_FAILURE;
  } finally {
    await yard?.close().catch((error) => say(`Cleaning up failed: ${messageOf(error)}`));
    await services?.logsWritten();
  }
}

/** A second signal exits at once, as does the deadline after the first. The sandboxes then remove themselves. */
function watchSignals(deadlineMs: number): AbortSignal {
  const interruption = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => {
      if (interruption.signal.aborted) process.exit(killedBy(name));
      setTimeout(() => process.exit(killedBy(name)), deadlineMs).unref();
      interruption.abort(name);
    });
  }
  return interruption.signal;
}

async function runIn(context: Run, words: string[]): Promise<number> {
  const { yard, services, flags, signal } = context;
  const box = await createBox(context);
  const workspace = await Workspace.create(box, flags, signal);
  const cache = await Cache.open(workspace, flags, signal);
  await cache?.restore();
  await workspace.copyIn(flags, signal);

  const failedSetup = await runSetup(workspace, flags, signal);
  // A job that CI has stopped is the one whose evidence is needed most.
  const ending =
    failedSetup ??
    (await execute(workspace, words, flags, signal).catch((error) =>
      signal.aborted ? undefined : Promise.reject(error),
    ));
  if (ending?.exitCode !== 0) await services.printLogs();
  await explainEnding(box, ending, flags);
  const areArtifactsSaved = await saveArtifacts(workspace, flags);
  if (!ending || signal.aborted) return killedBy(signal.reason);

  // A command that was killed may have left a download half written.
  if (!failedSetup && !ending.timedOut && ending.exitCode >= 0 && ending.exitCode < 128) await cache?.save();
  if (ending.exitCode !== 0) {
    if (flags.shellOnFailure) await openShell(workspace, signal);
    return ending.exitCode < 0 ? OWN_FAILURE : ending.exitCode;
  }
  if (flags.saveSnapshot) {
    const snapshot = await box.snapshot({ signal, expiresInSeconds: 3600 });
    await yard.snapshots.export(snapshot, flags.saveSnapshot, { signal });
    await yard.snapshots.delete(snapshot);
  }
  return areArtifactsSaved ? 0 : OWN_FAILURE;
}

async function createBox({ yard, services, flags, signal }: Run): Promise<Box> {
  const { memory, cpus, user, allow, file, target, snapshot: snapshotFile } = flags;
  const buildArgs = Object.fromEntries(flags.buildArg ?? []);
  const image = flags.build ? await yard.build({ context: flags.build, file, target, buildArgs, signal }) : flags.image;
  const links = await services.startAll(signal);

  const hasSnapshot = snapshotFile && existsSync(snapshotFile);
  if (snapshotFile && !hasSnapshot) say(`There is no snapshot ${snapshotFile}, so the container starts without one.`);
  const snapshot = hasSnapshot ? await yard.snapshots.import(snapshotFile, { signal }) : undefined;
  const env = Object.fromEntries([...(flags.envFile ?? []), ...(flags.env ?? [])]);
  return yard
    .create({ name: "run", image, memory, cpus, user, allow, env, links, snapshot, signal })
    .finally(() => snapshot && yard.snapshots.delete(snapshot));
}

async function openShell({ box, cwd }: Workspace, signal: AbortSignal): Promise<void> {
  if (!process.stdin.isTTY) return say("Stdin is no terminal, so --shell-on-failure opens no shell.");
  say("The command failed. This is a shell in its container, which is removed when you leave it.");
  await box.shell({ cwd, signal });
}
