import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import type { IgnoreRules } from "../../client/files/ignore-rules.js";
import { kindOfFile } from "../../client/files/walk-folder.js";
import { formatSize } from "../../protocol/common.js";
import type { TarEntry } from "../../util/tar-entries.js";
import { tarEntries } from "../../util/tar-entries.js";
import {
  fingerprint,
  fingerprintVersion,
  type ProjectFolder,
  unsafePathReason,
  type Version,
} from "./project-folder.js";

export interface Change {
  path: string;
  /** Absent where there is no such file. */
  ours: Version | undefined;
  theirs: Version | undefined;
  /** Whether the user has changed it too. */
  isConflict: boolean;
}

export interface Comparison {
  changes: Change[];
  /** What changed in the container, and will not be copied. */
  refused: { path: string; reason: string }[];
}

export interface CompareOptions {
  folder: ProjectFolder;
  rules: IgnoreRules;
  /** Brought up to date where both sides have made the same change. */
  baseline: Map<string, string>;
  /** The limit for all changed files together, since they are held in memory. */
  maxBytes: number;
  maxArchiveBytes: number;
}

const MAX_CHANGES = 50_000;

/** Finds what has changed in a sandbox, from a tar stream of its files. Nothing is written. */
export async function compare(archive: Readable, options: CompareOptions): Promise<Comparison> {
  const { folder, rules, baseline, maxArchiveBytes } = options;
  const comparison: Comparison = { changes: [], refused: [] };
  const seen = new Set<string>();
  let room = options.maxBytes;

  const note = (path: string, theirs: Version | undefined) => {
    const ours = folder.read(path);
    const [mine, other] = [fingerprintVersion(ours), fingerprintVersion(theirs)];
    if (mine === other) return updateBaseline(baseline, path, mine);
    const reason = theirs && folder.unsafeReason(path, theirs);
    if (reason) comparison.refused.push({ path, reason });
    else comparison.changes.push({ path, ours, theirs, isConflict: mine !== baseline.get(path) });
  };

  const take = async (entry: TarEntry) => {
    const path = entry.header.name.replace(/^\.\//, "");
    if (entry.header.type === "directory" || seen.has(path)) return;
    const fault = unsafePathReason(path);
    if (!fault && !baseline.has(path) && rules.ignores(path)) return;
    if (seen.add(path).size > baseline.size + MAX_CHANGES)
      throw new Error(`The container has over ${MAX_CHANGES} new files. Add their folder to .gitignore, or delete it.`);

    const found = await readEntry(entry, room);
    if (found && found.fingerprint === baseline.get(path)) return;
    const tooLarge = `the changes are over ${formatSize(options.maxBytes)} (max_file_size)`;
    if (fault || !found?.version)
      return void comparison.refused.push({
        path,
        reason: fault ?? (found ? tooLarge : "it is no plain file or link"),
      });
    room -= found.version.content.length;
    note(path, found.version);
  };

  for await (const entry of tarEntries(Readable.from(bounded(archive, maxArchiveBytes), { objectMode: false })))
    await take(entry);
  for (const path of [...baseline.keys()]) if (!seen.has(path)) note(path, undefined);
  comparison.changes.sort((a, b) => (a.path < b.path ? -1 : 1));
  return comparison;
}

export function updateBaseline(baseline: Map<string, string>, path: string, fingerprint: string | undefined): void {
  if (fingerprint) baseline.set(path, fingerprint);
  else baseline.delete(path);
}

/** A file that does not fit in `room` has only its fingerprint. */
async function readEntry(
  entry: TarEntry,
  room: number,
): Promise<{ fingerprint?: string; version?: Version } | undefined> {
  const { type, linkname, mode = 0, size = 0 } = entry.header;
  if (type === "symlink") {
    const version: Version = { kind: "link", content: Buffer.from(linkname ?? "") };
    return { fingerprint: fingerprintVersion(version), version };
  }
  if (type !== "file") return undefined;
  const [kind, hash, fits] = [kindOfFile(mode), createHash("sha256"), size <= room];
  const chunks: Buffer[] = [];
  for await (const chunk of entry.content) {
    hash.update(chunk);
    if (fits) chunks.push(chunk);
  }
  return {
    fingerprint: fingerprint(kind, hash.digest("hex")),
    version: fits ? { kind, content: Buffer.concat(chunks) } : undefined,
  };
}

async function* bounded(archive: Readable, maxBytes: number): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of archive as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > maxBytes)
      throw new Error(`The container's files come to over ${formatSize(maxBytes)}. Have it delete the large ones.`);
    yield chunk;
  }
}
