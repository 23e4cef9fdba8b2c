import { posix } from "node:path";
import type { Readable } from "node:stream";
import { quote } from "../../util/shell-quote.js";
import type { ExecOptions, ExecResult } from "../exec.js";
import type { Abortable } from "../transport.js";
import { Glob } from "./glob.js";
import type { CopyOutOptions } from "./unpack.js";
import { type CopyReport, unpack } from "./unpack.js";
import { isInGitFolder } from "./untrusted-paths.js";

/** What copying artifacts needs of a `Box`. */
interface ArtifactSource {
  exec(command: string, options: ExecOptions): Promise<ExecResult>;
  getArchive(path: string, options: Abortable): Promise<Readable>;
}

/** Copies what a glob matches below /mnt/data to the same paths below `dir`. */
export async function copyArtifacts(box: ArtifactSource, pattern: string, dir: string, options: CopyOutOptions) {
  const report: CopyReport = { copied: [], skipped: [] };
  for (const glob of Glob.parse(pattern)) {
    // Only the part of the tree that can hold a match travels.
    const base = `./${glob.base}`;
    const probe = `if [ -d ${quote(base)} ]; then echo folder; elif [ -e ${quote(base)} ]; then echo file; fi`;
    const kind = (await box.exec(probe, { cwd: "/mnt/data", signal: options.signal })).stdout.trim();
    if (!kind) continue;
    const { copied, skipped } = await unpack(await box.getArchive(base, options), dir, {
      under: kind === "folder" ? base : posix.dirname(base),
      accepts: (path) => glob.matches(path) && !isInGitFolder(path),
      maxBytes: options.maxBytes,
    });
    report.copied = [...new Set([...report.copied, ...copied])];
    report.skipped = report.skipped.concat(skipped);
  }
  return report;
}
