import { stat } from "node:fs/promises";
import { DAY_MS } from "../util/time.js";
import { FileReader } from "./file-reader.js";
import { turnLogFiles } from "./files.js";
import type { TurnRecord } from "./record.js";

/** A file's time comes from a coarser clock than a container's, or from another machine's. */
const CLOCK_SLACK_MS = 60_000;

/** Reads one session's records, and can go on from where it stopped. Other sessions' lines are not parsed. */
export class SessionReader {
  private readonly readers = new Map<string, FileReader>();
  private readonly skipped = new Set<string>();

  constructor(
    private readonly dataDir: string,
    private readonly scope: { tenant: string; session: string; sinceMs: number },
  ) {}

  async *read(): AsyncGenerator<{ record: TurnRecord; bytes: number }> {
    const { tenant, session, sinceMs } = this.scope;
    for (const file of turnLogFiles(this.dataDir)) {
      const stats = this.skipped.has(file) ? undefined : await stat(file).catch(() => undefined);
      if (!stats || stats.mtimeMs < sinceMs - CLOCK_SLACK_MS) {
        // A file is closed for good after a day. A younger one may be an idle server's.
        if (!stats || stats.mtimeMs < Date.now() - 2 * DAY_MS) this.skipped.add(file);
        continue;
      }
      const reader = this.readers.get(file) ?? new FileReader(file, Buffer.from(session));
      this.readers.set(file, reader);
      if (stats.size === reader.offset) continue;
      for await (const { record, raw } of reader.read(false))
        if (record?.session === session && record.tenant === tenant) yield { record, bytes: raw.length };
    }
  }
}
