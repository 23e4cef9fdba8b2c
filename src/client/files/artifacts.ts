import { posix } from "node:path";
import type { Readable } from "node:stream";
import { WORK_DIR } from "../../sandbox/runtime.js";
import { codeOf } from "../../util/errors.js";
import { quote } from "../../util/shell-quote.js";
import { ShellyardError } from "../error.js";
import type { ExecOptions, ExecResult } from "../exec.js";
import { CopyLimit } from "./copy-limit.js";
import { Glob } from "./glob.js";
import { type CopyOptions, type CopyOutOptions, type CopyReport, unpack } from "./unpack.js";
import { isInGitFolder } from "./untrusted-paths.js";

export interface ArtifactOptions extends CopyOutOptions {
  /** The folder in the box that the glob starts from. */
  from?: string | undefined;
}

/** What copying artifacts needs of a `Box`. */
interface ArtifactSource {
  exec(command: string, options: ExecOptions): Promise<ExecResult>;
  getArchive(path: string, options: CopyOptions): Promise<Readable>;
}

interface Found {
  path: string;
  kind: "folder" | "file" | "unreadable";
}

/** Returns a script that prints the kind and the path of each word that exists. A link to a folder could lead in a circle. */
const describe = (words: string, followsLinks: boolean): string => `for path in ${words}; do
  if [ ! -e "$path" ]; then continue
  elif [ ! -r "$path" ]; then kind=unreadable
  elif [ ! -d "$path" ]; then kind=file
  elif [ -x "$path" ] && { ${followsLinks} || [ ! -L "$path" ]; }; then kind=folder
  else kind=unreadable; fi
  printf '%s %s\\0' "$kind" "$path"
done`;

/** Copies what a glob matches to the same paths below `dir`. */
export async function copyArtifacts(box: ArtifactSource, pattern: string, dir: string, options: ArtifactOptions) {
  const { from = WORK_DIR, signal, user, maxBytes } = options;
  const [copied, skipped] = [new Set<string>(), new Map<string, CopyReport["skipped"][number]>()];

  const find = async (words: string, followsLinks = false): Promise<Found[]> => {
    // The subshell keeps these settings out of a persistent shell.
    const { exitCode, stdout, stderr } = await box.exec(`(set +f; ${describe(words, followsLinks)})`, {
      cwd: from,
      signal,
      user,
    });
    if (exitCode !== 0) throw new ShellyardError(`The box cannot search ${from}: ${stderr.trim()}`, "no_file");
    return [...stdout.matchAll(/(folder|file|unreadable) ([^\0]*)\0/g)].map(
      ([, kind, path = ""]) => ({ kind, path: posix.join(path, ".") }) as Found,
    );
  };

  const copy = async (glob: Glob, { path, kind }: Found, limit: CopyLimit): Promise<void> => {
    if (kind === "unreadable") return void skipped.set(path, { path, reason: "it cannot be read" });
    try {
      const report = await unpack(await box.getArchive(posix.join(from, path), { signal, user }), dir, {
        under: kind === "folder" ? path : posix.dirname(path),
        accepts: (each) => glob.matches(each) && !isInGitFolder(each),
        limit,
      });
      for (const each of report.copied) copied.add(each);
      for (const each of report.skipped) skipped.set(each.path, each);
    } catch (error) {
      // One entry that cannot be read cuts a folder's tar off. Its entries are then taken one by one, if they can match.
      if (kind !== "folder" || codeOf(error) !== "ECONNRESET" || signal?.aborted) throw error;
      const inside = ["*", ".[!.]*", "..?*"].map((names) => `${quote(`./${path}`)}/${names}`).join(" ");
      for (const child of await find(inside)) {
        const mayMatch = glob.matches(child.path) || (child.kind === "folder" && glob.mayMatchBelow(child.path));
        if (mayMatch && posix.dirname(child.path) === path && !isInGitFolder(child.path))
          await copy(glob, child, limit);
      }
    }
  };

  // Only the part of the tree that can hold a match travels.
  for (const glob of Glob.parse(pattern)) {
    const [base] = await find(quote(`./${glob.base}`), true);
    if (base) await copy(glob, { ...base, path: glob.base || "." }, new CopyLimit(maxBytes));
  }
  return { copied: [...copied], skipped: [...skipped.values()] };
}
