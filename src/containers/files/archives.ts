import { posix } from "node:path";
import type { Readable } from "node:stream";
import { addAbortSignal } from "node:stream";
import { ApiError } from "../../protocol/errors.js";
import { SupervisorError } from "../../sandbox/channel-errors.js";
import type { Sandbox, UnpackOptions } from "../../sandbox/sandbox.js";
import type { Settings } from "../../settings/schema.js";
import { codeOf } from "../../util/errors.js";
import { unlessAborted } from "../../util/signals.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { findAccount } from "../user.js";
import { WORK_DIR } from "./paths.js";
import { onFiles } from "./sandbox-files.js";
import { wholeTar } from "./whole-tar.js";

/** Folders in and out of a container as tar streams, anywhere that the commands' user can reach. */

interface ArchivePlace {
  path: string;
  /** Reads or writes in place of the commands' user, if the caller's settings allow. */
  user?: string | null | undefined;
  settings: Settings;
}

/** Resolves with the folder's absolute path. */
export async function putArchive(
  container: RunningContainer,
  { path, user, settings }: ArchivePlace,
  content: AsyncIterable<Buffer>,
  signal: AbortSignal,
) {
  const dir = posix.resolve(WORK_DIR, path);
  const { spec } = container.config;
  await container[SANDBOX].use(signal, async (sandbox) =>
    unpack(sandbox, spec.diskBytes, dir, content, { as: await findAccount(sandbox, user, spec, settings) }),
  );
  return dir;
}

export async function unpack(
  sandbox: Sandbox,
  maxBytes: number,
  dir: string,
  content: AsyncIterable<Buffer>,
  options: UnpackOptions = {},
): Promise<void> {
  const archive = wholeTar(content, maxBytes);
  try {
    await sandbox.unpackArchive(dir, archive, options);
  } catch (error) {
    if (!(error instanceof SupervisorError)) throw error;
    const who = options.as ? `The user '${options.as.name}'` : "The commands' user";
    const advice = error.message.includes("Is a directory") ? " To put a file in a folder, end its target with /." : "";
    throw new ApiError(400, "unpack_failed", `${who} cannot unpack this into '${dir}': ${error.message}.${advice}`);
  } finally {
    archive.on("error", () => {}).destroy();
  }
}

export function getArchive(
  container: RunningContainer,
  { path, user, settings }: ArchivePlace,
  signal: AbortSignal,
  send: (tar: Readable) => Promise<void>,
) {
  const absolute = posix.resolve(WORK_DIR, path);
  const open = async (sandbox: Sandbox) =>
    sandbox
      .exportPath(absolute, signal, await findAccount(sandbox, user, container.config.spec, settings))
      .catch((error) => {
        if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
        throw new ApiError(404, "file_not_found", `'${absolute}' is not in the container.`, "path");
      });
  return onFiles(container, absolute, signal, async (sandbox) =>
    send(wholeTar(fromSandbox(await open(sandbox), signal))),
  );
}

/** Unpacks into the working directory a tar that this process packed, which needs no check. */
export const copyProjectIn = (container: RunningContainer, tar: Readable, signal: AbortSignal): Promise<void> =>
  container[SANDBOX].use(signal, (sandbox) => sandbox.unpackArchive(WORK_DIR, addAbortSignal(signal, tar)));

/** Gives `read` a tar of the working directory without `.git`. It must check the tar's size and paths itself. */
export const readProject = <Result>(
  container: RunningContainer,
  signal: AbortSignal,
  read: (tar: Readable) => Promise<Result>,
): Promise<Result> =>
  container[SANDBOX].use(signal, async (sandbox) =>
    read(addAbortSignal(signal, await unlessAborted(sandbox.packArchive(WORK_DIR), signal))),
  );

/** Passes on a tar stream from a sandbox, and turns its failure into an error for the caller. */
export async function* fromSandbox(tar: Readable, signal: AbortSignal): AsyncGenerator<Buffer> {
  try {
    yield* tar;
  } catch (cause) {
    signal.throwIfAborted();
    const message = "The files could not all be read. Make them readable by the commands' user, and try again.";
    throw new ApiError(409, "pack_failed", message, null, { cause });
  }
}
