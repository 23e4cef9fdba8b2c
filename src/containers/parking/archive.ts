import type { Readable } from "node:stream";
import type { Sandbox } from "../../sandbox/sandbox.js";
import { fromSandbox } from "../files/archives.js";
import { wholeTar } from "../files/whole-tar.js";
import type { RunningContainer } from "../running-container.js";

/** A tar of many small files is much larger than they are. */
const ARCHIVE_BYTES_PER_DISK_BYTE = 2;

/** A tar of the working directory and the home folder, for a runtime that cannot keep a stopped sandbox. */
export async function exportFiles({ ended, config }: RunningContainer, sandbox: Sandbox): Promise<Readable> {
  const tar = fromSandbox(await sandbox.exportSnapshot(ended), ended);
  return wholeTar(tar, ARCHIVE_BYTES_PER_DISK_BYTE * config.spec.diskBytes);
}
