import type { Readable } from "node:stream";
import { tarEntries } from "../../util/tar-entries.js";
import type { Abortable } from "../transport.js";
import { CopyLimit } from "./copy-limit.js";
import { namesIn, Refusal, TargetFolder } from "./target-folder.js";

export interface CopyReport {
  /** The files and links that were written, relative to the target. */
  copied: string[];
  skipped: { path: string; reason: string }[];
}

export interface CopyOptions extends Abortable {
  /** Reads or writes in the box as this user, in place of the commands' user. */
  user?: string | undefined;
}

export interface CopyOutOptions extends CopyOptions {
  /** The copy, or each alternative of its glob, fails once its entries pass this size. 8 GiB if absent. */
  maxBytes?: number | undefined;
}

export interface UnpackOptions {
  /** The folder below the target that the archive's paths start from. */
  under?: string | undefined;
  accepts?: ((path: string) => boolean) | undefined;
  limit?: CopyLimit;
}

/** Each entry counts as this many extra bytes, so that an endless stream of empty entries reaches the limit too. */
const BYTES_PER_ENTRY = 4096;

/** Unpacks an untrusted tar. No path and no link leads outside `dir`; devices and set-id bits are dropped. */
export async function unpack(tar: Readable, dir: string, options: UnpackOptions = {}): Promise<CopyReport> {
  const { under = "", accepts = () => true, limit = new CopyLimit() } = options;
  const report: CopyReport = { copied: [], skipped: [] };
  const count = limit.nextArchive();
  const namesOf = (path: string) => [...namesIn(under), ...namesIn(path)];

  let target: TargetFolder | undefined;
  for await (const entry of tarEntries(tar)) {
    const { name, type, linkname, mode, size = 0 } = entry.header;
    target ??= await TargetFolder.open(dir);
    let path = name;
    try {
      const names = namesOf(name);
      path = names.join("/");
      if (!path || !accepts(path)) continue;
      count(path, size + BYTES_PER_ENTRY);
      if (type === "directory") await target.addFolder(names, mode);
      else if (type === "file") await target.addFile(names, entry);
      else if (type === "symlink") await target.addLink(names, linkname ?? "");
      else if (type === "link") count(path, await target.addCopy(names, namesOf(linkname ?? "")));
      else throw new Refusal("it is no file, folder or link");
      if (type !== "directory") report.copied.push(path);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      count(path, BYTES_PER_ENTRY);
      report.skipped.push({ path, reason: error.message });
    }
  }
  await target?.finish();
  return report;
}
