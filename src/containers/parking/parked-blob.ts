import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { Blobs, Draft } from "../../store/data-dir/blobs.js";
import type { Store } from "../../store/store.js";
import type { ContainerRow } from "../../store/tables.js";
import type { ParkedLayout } from "../config.js";
import { fromSandbox } from "../files/archives.js";
import { wholeTar } from "../files/whole-tar.js";
import type { RunningContainer } from "../running-container.js";

/** Of the files that answers have cited, the latest are copied up to these limits. Fetching any other wakes the container. */
const MAX_CITED_FILES = 100;
const MAX_CITED_BYTES = 256 << 20;
/** A tar of many small files is much larger than they are. */
const ARCHIVE_BYTES_PER_DISK_BYTE = 2;

export interface PackedBlob {
  /** Absent if there is nothing to keep. */
  draft: Draft | undefined;
  layout: ParkedLayout;
}

/** Copies out the container's cited files and, if its sandbox cannot be kept, its working directory and home. */
export async function packBlob(
  { containerFiles, blobs }: Store,
  container: RunningContainer,
  sandbox: Sandbox,
  hasArchive: boolean,
): Promise<PackedBlob> {
  const cited = await containerFiles.latestCited(container.id, MAX_CITED_FILES);
  const layout: ParkedLayout = { citedFiles: [], archiveStart: 0 };

  async function* content(): AsyncGenerator<Buffer> {
    for (const { id, path } of cited) {
      const start = layout.archiveStart;
      const [entry] = await sandbox.listFiles(path, 1).catch(() => []);
      if (entry?.path !== path || start + entry.bytes > MAX_CITED_BYTES) continue;
      for await (const chunk of (await sandbox.readFile(path).catch(() => undefined)) ?? []) {
        layout.archiveStart += chunk.length;
        yield chunk;
        if (layout.archiveStart > start + entry.bytes) break;
      }
      // A file that changed while it was read has no copy.
      if (layout.archiveStart === start + entry.bytes) layout.citedFiles.push({ id, start, bytes: entry.bytes });
    }
    if (hasArchive) yield* await exportFiles(container, sandbox);
  }
  const isEmpty = cited.length === 0 && !hasArchive;
  return { layout, draft: isEmpty ? undefined : await blobs.draft(Readable.from(content(), { objectMode: false })) };
}

/** A tar of the working directory and the home folder. */
export async function exportFiles({ ended, config }: RunningContainer, sandbox: Sandbox): Promise<Readable> {
  const tar = fromSandbox(await sandbox.exportSnapshot(ended), ended);
  return wholeTar(tar, ARCHIVE_BYTES_PER_DISK_BYTE * config.spec.diskBytes);
}

/** Without `bytes`, it reads to the end. It rejects with ENOENT if the container has woken or gone meanwhile. */
export async function readBlob(blobs: Blobs, row: ContainerRow, start: number, bytes = Infinity): Promise<Readable> {
  if (bytes === 0) return Readable.from([]);
  const file = await open(blobs.pathOf(row.blob_id ?? ""));
  return file.createReadStream({ start, end: start + bytes - 1 });
}
