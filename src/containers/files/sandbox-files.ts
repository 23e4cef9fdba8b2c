import { posix } from "node:path";
import type { FileEntry } from "../../channel/messages.js";
import { formatSize } from "../../protocol/common.js";
import type { ErrorCode } from "../../protocol/error-codes.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { SupervisorError } from "../../sandbox/channel-errors.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { Content } from "../../uploads/content.js";
import { sum } from "../../util/sum.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { WORK_DIR } from "./paths.js";

/** The files under a container's working directory, by path. Their ids are in `container-files.ts`. */

export const MAX_LISTED_FILES = 10_000;

/** Does file work in the sandbox, and explains what its file system refused. */
export async function onFiles<Result>(
  container: RunningContainer,
  path: string,
  signal: AbortSignal,
  work: (sandbox: Sandbox) => Promise<Result>,
): Promise<Result> {
  try {
    return await container[SANDBOX].use(signal, work);
  } catch (error) {
    if (!(error instanceof SupervisorError)) throw error;
    const refusal = (status: number, code: ErrorCode, reason: string) =>
      new ApiError(status, code, `'${path}' ${reason}`, null, { cause: error });
    if (error.code === "ENOENT") throw refusal(404, "file_not_found", "is no longer in the container.");
    if (error.code === "EXDEV")
      throw refusal(400, "outside_work_dir", `leads out of ${WORK_DIR}. Copy the file there.`);
    if (error.code === "ENOSPC") throw refusal(507, "storage_full", "does not fit: the engine's disk is full.");
    throw refusal(400, "file_inaccessible", `cannot be used (${error.message}). Mend that with a command.`);
  }
}

/** The files under a path, or the one file at it. A path that does not exist has none. */
export async function listUnder(container: RunningContainer, path: string, max: number, signal: AbortSignal) {
  const entries = await onFiles(container, path, signal, (sandbox) => sandbox.listFiles(path, max));
  return entries.filter((entry) => `${entry.path}/`.startsWith(`${path}/`));
}

export async function findEntry(
  container: RunningContainer,
  path: string,
  signal: AbortSignal,
): Promise<FileEntry | undefined> {
  return (await listUnder(container, path, 1, signal)).find((entry) => entry.path === path);
}

export const fileContent = (container: RunningContainer, { path, bytes }: FileEntry, signal: AbortSignal): Content => ({
  filename: posix.basename(path),
  bytes,
  open: () => onFiles(container, path, signal, (sandbox) => sandbox.readFile(path)),
});

export async function writeContent(container: RunningContainer, path: string, file: Content, signal: AbortSignal) {
  // The sandbox holds its disk limit by killing processes, which does not stop an upload.
  const others = (await listUnder(container, WORK_DIR, MAX_LISTED_FILES, signal)).filter(
    (entry) => entry.path !== path,
  );
  const { diskBytes } = container.config.spec;
  if (file.bytes + sum(others.map(({ bytes, usedBytes = bytes }) => usedBytes)) > diskBytes) {
    throw errors.tooLarge(`With '${file.filename}', the container's ${WORK_DIR}`, formatSize(diskBytes), "max_disk");
  }
  const content = await file.open();
  try {
    return await onFiles(container, path, signal, (sandbox) => sandbox.writeFile(path, content));
  } finally {
    content.destroy();
  }
}
