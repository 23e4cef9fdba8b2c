import { posix } from "node:path";
import { Readable } from "node:stream";
import type { FileEntry } from "../../channel/messages.js";
import type { Deletion } from "../../protocol/common.js";
import type { ContainerFile } from "../../protocol/files.js";
import { newId } from "../../protocol/ids.js";
import type { Draft } from "../../store/data-dir/blobs.js";
import type { Store } from "../../store/store.js";
import type { CitedFileRow } from "../../store/tables.js";
import { type Content, openFile } from "../../uploads/content.js";
import type { Containers } from "../containers.js";
import type { RunningContainer } from "../running-container.js";
import { type ContainerFiles, toContainerFile } from "./container-files.js";
import { fileContent, findEntry } from "./sandbox-files.js";

/** The copies of one container. Past these bounds, a citation has the id that follows the file's path. */
const MAX_COPIES = 1000;
const MAX_COPIED_BYTES = 256 << 20;

/**
 * Copies of files as they were when answers cited them. An old answer then still shows its own chart, and showing it
 * does not wake a parked container.
 */
export class CitedFiles {
  constructor(
    private readonly store: Store,
    private readonly containers: Containers,
    private readonly files: ContainerFiles,
  ) {}

  /** Resolves with the id to cite for each path, and with whether every one is a copy's. */
  async cite(
    container: RunningContainer,
    entries: FileEntry[],
  ): Promise<{ ids: Map<string, string>; isWhole: boolean }> {
    const byPath = new Map(entries.map((entry) => [entry.path, entry]));
    const ids = new Map<string, string>();
    let isWhole = true;
    for (const file of await this.files.identify(container, [...byPath.values()])) {
      const entry = byPath.get(file.path);
      // A citation that follows the path is better than none, as on a full disk.
      const copy = entry && (await this.copy(container, entry, file).catch(() => undefined));
      isWhole &&= copy !== undefined;
      ids.set(file.path, (copy ?? file).id);
    }
    return { ids, isWhole };
  }

  /** Resolves with nothing unless the id is a copy's, in a container of this tenant that runs or is parked. */
  async find(
    tenant: string,
    containerId: string,
    id: string,
  ): Promise<{ file: ContainerFile; content: Content } | undefined> {
    const row = await this.store.citedFiles.find(containerId, { id });
    if (!row || !(await this.containers.retrieve(tenant, containerId).then(({ status }) => status === "running")))
      return undefined;
    const { sha256: _, ...fields } = row;
    const open = () => openFile(this.store.blobs.pathOf(id));
    return {
      file: toContainerFile(fields, row),
      content: { filename: posix.basename(row.path), bytes: row.bytes, open },
    };
  }

  /** A listed id deletes the file and its copies. A copy's id deletes that copy, and the file if it has not changed since. */
  async delete(container: RunningContainer, id: string, signal: AbortSignal): Promise<Deletion> {
    const { citedFiles, containerFiles, blobs } = this.store;
    const copy = await citedFiles.find(container.id, { id });
    if (copy) await this.deleteOriginal(container, copy, signal);
    const listed = copy ? undefined : await containerFiles.findFile(container.id, id);
    const ids = await citedFiles.delete(container.id, listed ? { path: listed.path } : { id });
    await blobs.remove(...ids);
    // A command may have removed a file whose copies were still there.
    const isGone = listed && ids.length > 0 && !(await findEntry(container, listed.path, signal));
    if (!copy && !isGone) await this.files.delete(container, id, signal);
    return { id, object: "container.file.deleted", deleted: true };
  }

  private async deleteOriginal(container: RunningContainer, copy: CitedFileRow, signal: AbortSignal): Promise<void> {
    const entry = await findEntry(container, copy.path, signal);
    if (entry?.bytes !== copy.bytes) return;
    const draft = await this.draft(container, entry);
    await draft.discard();
    if (draft.sha256 !== copy.sha256) return;
    for (const { id } of await this.files.identify(container, [entry])) await this.files.delete(container, id, signal);
  }

  /** A file's time does not tell whether it has changed, since `unzip` and `cp -p` set it. So it is always read. */
  private async copy(
    container: RunningContainer,
    entry: FileEntry,
    { source }: ContainerFile,
  ): Promise<CitedFileRow | undefined> {
    const { citedFiles, blobs } = this.store;
    const { path, bytes } = entry;
    const maxBytes = Math.min(MAX_COPIED_BYTES, container.config.spec.diskBytes);
    const used = await citedFiles.use(container.id);
    const hasRoom = used.files < MAX_COPIES && used.bytes + bytes <= maxBytes;
    if (!hasRoom && !(await citedFiles.find(container.id, { path, bytes }))) return undefined;

    const draft = await this.draft(container, entry);
    try {
      const { sha256 } = draft;
      const earlier = await citedFiles.find(container.id, { path, sha256 });
      if (earlier || !hasRoom) return earlier;
      const row = {
        id: newId("containerFile"),
        container_id: container.id,
        path,
        source,
        bytes,
        sha256,
        created_at: Date.now(),
      };
      await blobs.keep(draft, row.id, () => citedFiles.insert(row));
      return row;
    } finally {
      await draft.discard();
    }
  }

  private async draft(container: RunningContainer, entry: FileEntry): Promise<Draft> {
    const content = await fileContent(container, entry, container.ended).open();
    return this.store.blobs.draft(Readable.from(exactly(entry.bytes, content), { objectMode: false }));
  }
}

/** Fails as soon as the content turns out to have another size. */
async function* exactly(bytes: number, content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let left = bytes;
  for await (const chunk of content) {
    left -= chunk.length;
    if (left < 0) break;
    yield chunk;
  }
  if (left !== 0) throw new Error("The file changed while it was being copied.");
}
