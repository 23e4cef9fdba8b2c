import { type FSWatcher, lstatSync, readdirSync, type Stats, watch } from "node:fs";
import { join } from "node:path";
import { MAX_WATCH_EVENTS, type WatchEvent, type WatchRequest } from "../../channel/file-system.js";
import type { SupervisorConfig } from "../../channel/messages.js";
import { Waiters } from "../../util/waiters.js";
import { attempt, errnoError, errorCode } from "../errors.js";
import { withAccess } from "./access.js";
import type { FileSystem } from "./file-system.js";

const MAX_FOLDERS = 5000;
const MAX_WAITING_CHANGES = 100_000;
const CHANGES_PER_BATCH = 500;

/** What Node reports. */
interface Change {
  type: "change" | "rename";
  name: string;
}

const identityOf = ({ ino, birthtimeMs }: Stats): string => `${ino}-${birthtimeMs}`;

/**
 * Collects the changes in a folder. Node tells only that a name has changed or has come or gone, so what each name was
 * before is kept, and tells which of those it was.
 */
export class Watcher {
  lastReadAt = Date.now();
  private readonly folders = new Map<string, FSWatcher>();
  private readonly known = new Map<string, string>();
  /** The events since the last read that told of a name's going, by what had that name. */
  private readonly gone = new Map<string, WatchEvent>();
  private readonly readers = new Waiters();
  private readonly changes: Change[] = [];
  private readonly events: WatchEvent[] = [];
  private nextBatch: NodeJS.Immediate | undefined;
  private failure: Error | undefined;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly files: FileSystem,
    private readonly request: WatchRequest,
  ) {
    if (files.stat(request).type !== "folder") throw errnoError("ENOTDIR", "it is not a folder");
    try {
      this.addFolder("", false);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  async read(waitMs: number): Promise<WatchEvent[]> {
    this.lastReadAt = Date.now();
    if (this.events.length === 0 && !this.failure && waitMs > 0) await this.readers.wait(waitMs);
    if (this.events.length === 0 && this.failure) throw this.failure;
    this.gone.clear();
    const events = this.events.splice(0, MAX_WATCH_EVENTS);
    this.schedule();
    return events;
  }

  close(): void {
    this.changes.length = 0;
    for (const watcher of this.folders.values()) watcher.close();
    this.readers.wake();
  }

  /** What a new folder holds already is told of too, since it came before its watch. */
  private addFolder(folder: string, isNew: boolean): void {
    if (this.folders.size >= MAX_FOLDERS)
      throw errnoError("E2BIG", `it has more than ${MAX_FOLDERS} folders. Watch less of it`);
    const path = join(this.request.path, folder);
    const children = this.asAccount(() => {
      const watcher = watch(path, (type, name) => name && this.enqueue({ type, name: join(folder, name) }));
      this.folders.get(folder)?.close();
      this.folders.set(
        folder,
        watcher.on("error", (error) => this.fail(error)),
      );
      return readdirSync(path).map((name) => [join(folder, name), this.lookAt(join(folder, name))] as const);
    });
    for (const [name, stats] of children) this.add(name, stats, isNew);
  }

  private enqueue(change: Change): void {
    if (this.changes.push(change) > MAX_WAITING_CHANGES)
      this.fail(errnoError("E2BIG", `more than ${MAX_WAITING_CHANGES} events were waiting. Read them sooner`));
    this.schedule();
  }

  /** Changes are handled in batches, since a change of user is slow, and other requests are served in between. */
  private schedule(): void {
    if (this.nextBatch || this.failure || this.changes.length === 0 || this.events.length >= MAX_WATCH_EVENTS) return;
    this.nextBatch = setImmediate(() => {
      this.nextBatch = undefined;
      const batch = this.changes.splice(0, CHANGES_PER_BATCH);
      try {
        const stats = this.asAccount(() => batch.map(({ name }) => this.lookAt(name)));
        for (const [index, change] of batch.entries()) this.onChange(change, stats[index]);
      } catch (error) {
        this.fail(error as Error);
      }
      this.schedule();
    });
  }

  private add(name: string, stats: Stats | undefined, isNew: boolean): void {
    const identity = stats ? identityOf(stats) : "";
    this.known.set(name, identity);
    const earlier = this.gone.get(identity);
    if (stats && earlier) earlier.type = "rename";
    if (isNew) this.emit(name, "create");
    if (!stats?.isDirectory() || !this.request.isRecursive) return;
    try {
      this.addFolder(name, isNew);
    } catch (error) {
      // A folder may be closed to the account, or gone again.
      if (!/^(EACCES|ENOENT|ENOTDIR)$/.test(errorCode(error) ?? "")) throw error;
    }
  }

  private forget(name: string): void {
    this.known.delete(name);
    if (!this.folders.has(name)) return;
    for (const other of this.known.keys()) if (other.startsWith(`${name}/`)) this.known.delete(other);
    for (const [folder, watcher] of this.folders) {
      if (!`${folder}/`.startsWith(`${name}/`)) continue;
      watcher.close();
      this.folders.delete(folder);
    }
  }

  private onChange({ type, name }: Change, stats: Stats | undefined): void {
    const before = this.known.get(name);
    // Only a write sets both times.
    if (type === "change") this.emit(name, !stats || stats.mtimeMs === stats.ctimeMs ? "write" : "chmod");
    else if (!stats && before !== undefined) {
      this.forget(name);
      this.gone.set(before, this.emit(name, "remove"));
    } else if (stats ? identityOf(stats) !== before : !this.isOwnName(name)) {
      this.forget(name);
      this.add(name, stats, true);
    }
  }

  /** A change to a watched folder itself is reported as one to an entry of the folder's own name. */
  private isOwnName(name: string): boolean {
    const [own, parent] = join(this.request.path, name).split("/").reverse();
    return own === parent;
  }

  private emit(name: string, type: WatchEvent["type"]): WatchEvent {
    const path = join(this.request.path, name);
    const entry =
      this.request.includesEntry && type !== "remove"
        ? attempt(() => this.files.stat({ ...this.request, path }))
        : undefined;
    const event = { name, type, entry };
    this.events.push(event);
    this.readers.wake();
    return event;
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.close();
  }

  /** Call it inside `asAccount`, which tries again as root after a refusal if it may. */
  private lookAt(name: string): Stats | undefined {
    try {
      return lstatSync(join(this.request.path, name), { throwIfNoEntry: false });
    } catch (error) {
      if (errorCode(error) === "EACCES" && this.request.mayBeRoot) throw error;
      return undefined;
    }
  }

  private asAccount<Result>(work: () => Result): Result {
    return withAccess(this.config, this.request, work);
  }
}
