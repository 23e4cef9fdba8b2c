import type { FileEntry } from "../../channel/messages.js";
import { type Deletion, type Page, type PageQuery, toPage } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import type { ContainerFile } from "../../protocol/files.js";
import { newId, unixSeconds } from "../../protocol/ids.js";
import type { ContainerStore } from "../../store/container-store.js";
import type { ContainerFileRow } from "../../store/tables.js";
import type { Content } from "../../uploads/content.js";
import type { Session } from "../running-container.js";
import { inputPath, inputPrefixes, WORK_DIR } from "./paths.js";
import { contentOf, findEntry, listUnder, MOST_LISTED_FILES, onFiles, writeContent } from "./sandbox-files.js";

/** The API's view of a container's files. The sandbox says what exists; the store gives each path its lasting id. */
export class ContainerFiles {
  constructor(private readonly store: ContainerStore) {}

  async list(session: Session, { limit, order, after }: PageQuery, signal: AbortSignal): Promise<Page<ContainerFile>> {
    const entries = await listUnder(session, WORK_DIR, MOST_LISTED_FILES, signal);
    const oldestFirst = entries.toSorted((a, b) => a.modifiedMs - b.modifiedMs);
    const files = await this.identify(session, oldestFirst);
    const precedes = (a: string, b: string) => (order === "asc" ? a < b : a > b);
    const rest = files.filter(({ id }) => after === undefined || precedes(after, id));
    return toPage(
      rest.sort((a, b) => (precedes(a.id, b.id) ? -1 : 1)),
      limit,
    );
  }

  async retrieve(session: Session, id: string, signal: AbortSignal): Promise<ContainerFile> {
    const { row, entry } = await this.find(session, id, signal);
    return toContainerFile(row, entry);
  }

  async content(session: Session, id: string, signal: AbortSignal): Promise<Content> {
    return contentOf(session, (await this.find(session, id, signal)).entry, signal);
  }

  async delete(session: Session, id: string, signal: AbortSignal): Promise<Deletion> {
    const { path } = (await this.find(session, id, signal)).row;
    await onFiles(session, path, signal, (sandbox) => sandbox.deleteFile(path));
    await this.store.deleteFile(id);
    session.config.files = session.config.files.filter((announced) => announced !== path);
    await session.saveConfig();
    return { id, object: "container.file.deleted", deleted: true };
  }

  /** Writes a user's file at the path that its tag and name give. */
  async put(session: Session, tag: string, file: Content, signal: AbortSignal): Promise<ContainerFile> {
    const path = inputPath(tag, file.filename);
    await writeContent(session, path, file, signal);
    return toContainerFile(await this.store.putFile(newRow(session, path, "user")), file);
  }

  /** Where a file with this tag was put, whatever commands have done to it since. */
  async pathOfTag(session: Session, tag: string): Promise<string | undefined> {
    return (await this.store.findUserFile(session.id, inputPrefixes(tag)))?.path;
  }

  /** Gives ids to the files that have none yet. */
  async identify(session: Session, entries: FileEntry[]): Promise<ContainerFile[]> {
    const paths = entries.map(({ path }) => path);
    let rows = await this.store.filesAt(session.id, paths);
    const unknown = paths.filter((path) => !rows.has(path));
    if (unknown.length > 0) {
      await this.store.addFiles(unknown.map((path) => newRow(session, path, "assistant")));
      rows = await this.store.filesAt(session.id, paths);
    }
    return entries.flatMap((entry) => {
      const row = rows.get(entry.path);
      return row ? [toContainerFile(row, entry)] : [];
    });
  }

  private async find(session: Session, id: string, signal: AbortSignal) {
    const row = await this.store.findFile(session.id, id);
    const entry = row && (await findEntry(session, row.path, signal));
    if (!row || !entry) throw errors.notFound("Container file", id);
    return { row, entry };
  }
}

const newRow = (session: Session, path: string, source: ContainerFileRow["source"]): ContainerFileRow => ({
  id: newId("containerFile"),
  container_id: session.id,
  path,
  source,
  created_at: Date.now(),
});

const toContainerFile = (row: ContainerFileRow, { bytes }: { bytes: number }): ContainerFile => ({
  ...row,
  object: "container.file",
  bytes,
  created_at: unixSeconds(row.created_at),
});
