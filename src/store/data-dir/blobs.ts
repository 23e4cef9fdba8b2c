import { createHash, randomUUID } from "node:crypto";
import { createWriteStream, existsSync, mkdirSync } from "node:fs";
import { open, readdir, rename, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { DAY_MS } from "../../util/time.js";

/** A backup that was killed stops renewing its hold. */
const HOLD_LAPSES_MS = 600_000;

/** Bytes on disk under a temporary name. Whoever made it discards it, which does nothing once it has been kept. */
export interface Draft {
  path: string;
  bytes: number;
  sha256: string;
  discard(): Promise<void>;
}

/** The contents of files and skills, each named by the id of its row. */
export class Blobs {
  private readonly dir: string;
  private readonly holdsDir: string;
  /** Blobs that are being written. They have no row yet, and must not be taken for leftovers. */
  private readonly pending = new Set<string>();

  constructor(
    dataDir: string,
    private readonly isShared = false,
  ) {
    this.dir = join(dataDir, "blobs");
    this.holdsDir = join(dataDir, "holds");
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
  }

  pathOf(id: string): string {
    return join(this.dir, id);
  }

  async draft(content: Readable): Promise<Draft> {
    // An operator who clears the disk by hand may have removed the folder.
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    const name = `draft-${randomUUID()}`;
    const path = this.pathOf(name);
    const discard = () => rm(path, { force: true }).finally(() => this.pending.delete(name));
    const hash = createHash("sha256");
    this.pending.add(name);
    const file = createWriteStream(path, { flags: "wx", mode: 0o600 });
    const closed = new Promise<void>((resolve) => file.once("close", resolve));
    try {
      const written = pipeline(content, file);
      content.on("data", (chunk) => hash.update(chunk));
      await written;
      return { path, bytes: file.bytesWritten, sha256: hash.digest("hex"), discard };
    } catch (error) {
      // A failure can come before the file is even open, and it must not appear after its removal.
      await closed;
      await discard();
      throw error;
    }
  }

  /** The bytes are safely on disk before `record` writes the row that promises them. */
  async keep<Result>(
    draft: Draft,
    id: string,
    record: () => Promise<Result>,
    { removesOnFailure = true } = {},
  ): Promise<Result> {
    this.pending.add(id);
    try {
      await sync(draft.path);
      await rename(draft.path, this.pathOf(id));
      // Windows cannot sync a folder.
      if (process.platform !== "win32") await sync(this.dir, "r");
      return await record();
    } catch (error) {
      if (removesOnFailure) await this.remove(id);
      throw error;
    } finally {
      this.pending.delete(id);
    }
  }

  /**
   * Stops every server from removing blobs while `work` runs. The hold is a folder, which `work` can use for scratch
   * files.
   */
  async whileHeld(work: (scratchDir: string) => Promise<void>): Promise<void> {
    const hold = join(this.holdsDir, randomUUID());
    mkdirSync(hold, { recursive: true, mode: 0o700 });
    const renewal = setInterval(() => utimes(hold, new Date(), new Date()).catch(() => {}), HOLD_LAPSES_MS / 10);
    try {
      await work(hold);
    } finally {
      clearInterval(renewal);
      await rm(hold, { recursive: true });
    }
  }

  /**
   * Call it after the blobs' rows are gone. A backup that begins too late for its hold to be seen then does not need
   * them.
   */
  async remove(...ids: string[]): Promise<void> {
    if (await this.isHeld()) return;
    for (const id of ids) await rm(this.pathOf(id), { force: true });
  }

  /** Removes what a server that died left half done. The rows are read last, so that a new blob has its own. */
  async removeAllBut(recordedIds: () => Promise<string[]>): Promise<void> {
    if (await this.isHeld()) return;
    const settled = (existsSync(this.dir) ? await readdir(this.dir) : []).filter((name) => !this.pending.has(name));
    const recorded = new Set(await recordedIds());
    for (const name of settled) if (!recorded.has(name) && !(await this.mayBeAPeers(name))) await this.remove(name);
  }

  /** A recent file may be an upload that a peer is still writing. */
  private async mayBeAPeers(name: string): Promise<boolean> {
    const stats = this.isShared && (await stat(this.pathOf(name)).catch(() => undefined));
    return Boolean(stats && Date.now() - stats.mtimeMs < DAY_MS);
  }

  /** Also clears away the holds that have lapsed, with what their backups had copied. */
  private async isHeld(): Promise<boolean> {
    let isHeld = false;
    for (const name of await readdir(this.holdsDir).catch(() => [])) {
      const hold = await stat(join(this.holdsDir, name)).catch(() => undefined);
      if (hold && Date.now() - hold.mtimeMs < HOLD_LAPSES_MS) isHeld = true;
      else await rm(join(this.holdsDir, name), { recursive: true, force: true });
    }
    return isHeld;
  }
}

async function sync(path: string, flags = "r+"): Promise<void> {
  const handle = await open(path, flags);
  await handle.sync().finally(() => handle.close());
}
