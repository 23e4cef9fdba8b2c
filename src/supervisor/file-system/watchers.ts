import type { WatchEvent, WatchRequest } from "../../channel/file-system.js";
import type { SupervisorConfig } from "../../channel/messages.js";
import { errnoError } from "../errors.js";
import type { FileSystem } from "./file-system.js";
import { Watcher } from "./watcher.js";

const MAX_WATCHERS = 64;
/** When there is no room for another, a watcher that has not been read for this long is given up. */
const ABANDONED_AFTER_MS = 600_000;

/** The sandbox's watchers, by the ids that the server gave them. */
export class Watchers {
  private readonly byId = new Map<string, Watcher>();

  constructor(
    private readonly config: SupervisorConfig,
    private readonly files: FileSystem,
  ) {}

  /** A repeat changes nothing. */
  add(id: string, request: WatchRequest): void {
    if (this.byId.has(id)) return;
    for (const [other, { lastReadAt }] of this.byId)
      if (this.byId.size >= MAX_WATCHERS && Date.now() - lastReadAt > ABANDONED_AFTER_MS) this.delete(other);
    if (this.byId.size >= MAX_WATCHERS)
      throw errnoError("E2BIG", `the sandbox has ${MAX_WATCHERS} watchers. Stop one first`);
    this.byId.set(id, new Watcher(this.config, this.files, request));
  }

  read(id: string, waitMs: number): Promise<WatchEvent[]> {
    const watcher = this.byId.get(id);
    if (!watcher) throw errnoError("ENOENT", "the watcher was stopped, or its sandbox was");
    return watcher.read(waitMs);
  }

  delete(id: string): void {
    this.byId.get(id)?.close();
    this.byId.delete(id);
  }
}
