import { posix } from "node:path";
import type { FileEntry } from "../../channel/messages.js";
import { type PageQuery, toPage } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import type { ContainerFile, ContainerFilePage, ListContainerFilesQuery } from "../../protocol/files.js";
import { newId, unixSeconds } from "../../protocol/ids.js";
import { warnings } from "../../protocol/warnings.js";
import type { ContainerFileStore } from "../../store/container-file-store.js";
import { batches } from "../../store/paging.js";
import type { ContainerFileRow } from "../../store/tables.js";
import type { Content } from "../../uploads/content.js";
import type { RunningContainer } from "../running-container.js";
import { inputPath, inputPrefixes, WORK_DIR } from "./paths.js";
import { fileContent, findEntry, listUnder, MAX_LISTED_FILES, onFiles, writeContent } from "./sandbox-files.js";

const MAX_SKIPPED_FILES = 100;

/** The API's view of a container's files. The sandbox says what exists; the store gives each path its lasting id. */
export class ContainerFiles {
  constructor(private readonly store: ContainerFileStore) {}

  async list(
    container: RunningContainer,
    query: ListContainerFilesQuery,
    signal: AbortSignal,
  ): Promise<ContainerFilePage> {
    const folder = query.path !== null && posix.resolve(WORK_DIR, query.path ?? ".");
    if (!folder || !`${folder}/`.startsWith(`${WORK_DIR}/`))
      return {
        ...toPage([], query.limit),
        warnings: [warnings.malformedFilter(`Give 'path' once, as a folder inside ${WORK_DIR}`)],
      };
    const known = query.after && (await this.listKnown(container, folder, query, signal));
    return known || this.listAll(container, folder, query, signal);
  }

  /**
   * Makes a later page from the ids that the first page gave out, since a walk for each page would be quadratic. Resolves
   * with nothing for the last page, which must look for new files, and where too many files have gone.
   */
  private async listKnown(container: RunningContainer, folder: string, query: PageQuery, signal: AbortSignal) {
    const rows = await this.store.listFiles(container.id, `${folder}/`, {
      ...query,
      limit: query.limit + MAX_SKIPPED_FILES,
    });
    const files: ContainerFile[] = [];
    for (const batch of batches(rows, query.limit + 1)) {
      const entries = await Promise.all(
        batch.map(({ path }) => findEntry(container, path, signal).catch(() => undefined)),
      );
      files.push(...batch.flatMap((row, index) => (entries[index] ? toContainerFile(row, entries[index]) : [])));
      if (files.length > query.limit) return toPage(files, query.limit);
    }
    return undefined;
  }

  private async listAll(
    container: RunningContainer,
    folder: string,
    { limit, order, after }: PageQuery,
    signal: AbortSignal,
  ): Promise<ContainerFilePage> {
    const entries = await listUnder(container, folder, MAX_LISTED_FILES + 1, signal);
    const oldestFirst = entries.slice(0, MAX_LISTED_FILES).sort((a, b) => a.modifiedMs - b.modifiedMs);
    const files = await this.identify(container, oldestFirst);
    const precedes = (a: string, b: string) => (order === "asc" ? a < b : a > b);
    const rest = files.filter(({ id }) => after === undefined || precedes(after, id));
    const page = toPage(
      rest.sort((a, b) => (precedes(a.id, b.id) ? -1 : 1)),
      limit,
    );
    return entries.length > MAX_LISTED_FILES
      ? { ...page, warnings: [warnings.listCut(folder, MAX_LISTED_FILES)] }
      : page;
  }

  async retrieve(container: RunningContainer, id: string, signal: AbortSignal): Promise<ContainerFile> {
    const { row, entry } = await this.find(container, id, signal);
    return toContainerFile(row, entry);
  }

  async content(container: RunningContainer, id: string, signal: AbortSignal): Promise<Content> {
    return fileContent(container, (await this.find(container, id, signal)).entry, signal);
  }

  async delete(container: RunningContainer, id: string, signal: AbortSignal): Promise<void> {
    const { path } = (await this.find(container, id, signal)).row;
    await onFiles(container, path, signal, (sandbox) => sandbox.deleteFile(path));
    await this.store.deleteFile(id);
    await container.updateConfig({ files: container.config.files.filter((listed) => listed !== path) });
  }

  /** Writes a user's file at the path that its tag and name give. */
  async put(container: RunningContainer, tag: string, file: Content, signal: AbortSignal): Promise<ContainerFile> {
    const path = inputPath(tag, file.filename);
    await writeContent(container, path, file, signal);
    return toContainerFile(await this.store.putFile(newRow(container, path, "user")), file);
  }

  /** Where a file with this tag was put, whatever commands have done to it since. */
  async pathOfTag(container: RunningContainer, tag: string): Promise<string | undefined> {
    return (await this.store.findUserFile(container.id, inputPrefixes(tag)))?.path;
  }

  /** Gives ids to the files that have none yet. */
  async identify(container: RunningContainer, entries: FileEntry[]): Promise<ContainerFile[]> {
    const paths = entries.map(({ path }) => path);
    let rows = await this.store.filesAt(container.id, paths);
    const unknown = paths.filter((path) => !rows.has(path));
    if (unknown.length > 0) {
      await this.store.addFiles(unknown.map((path) => newRow(container, path, "assistant")));
      rows = await this.store.filesAt(container.id, paths);
    }
    return entries.flatMap((entry) => {
      const row = rows.get(entry.path);
      return row ? [toContainerFile(row, entry)] : [];
    });
  }

  private async find(container: RunningContainer, id: string, signal: AbortSignal) {
    const row = await this.store.findFile(container.id, id);
    const entry = row && (await findEntry(container, row.path, signal));
    if (!row || !entry) throw errors.notFound("Container file", id);
    return { row, entry };
  }
}

const newRow = (container: RunningContainer, path: string, source: ContainerFileRow["source"]): ContainerFileRow => ({
  id: newId("containerFile"),
  container_id: container.id,
  path,
  source,
  created_at: Date.now(),
});

export const toContainerFile = (row: ContainerFileRow, { bytes }: { bytes: number }): ContainerFile => ({
  ...row,
  object: "container.file",
  bytes,
  created_at: unixSeconds(row.created_at),
});
