import { existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { type FolderEntry, walkFolder } from "./walk-folder.js";

/** Later settings win, and these undo what tied the repository to its place on this machine. */
const STANDALONE = "\n[core]\n\tbare = false\n\tworktree = ..\n";

/**
 * In a worktree or a submodule, `.git` is a file that names a folder elsewhere. If that folder is not copied too, this
 * gives the entries of an ordinary `.git` folder in the file's place.
 */
export async function* expandGitFile(root: string, entry: FolderEntry): AsyncGenerator<FolderEntry> {
  const file = join(root, entry.path);
  const [, target] = /^gitdir: (.+?)\r?$/m.exec(readFileSync(file, "utf8")) ?? [];
  const own = target && resolve(dirname(file), target);
  if (!own || !existsSync(own) || (!isAbsolute(target) && !relative(root, own).startsWith(".."))) return yield entry;

  const isWorktree = existsSync(join(own, "commondir"));
  const shared = isWorktree ? resolve(own, readFileSync(join(own, "commondir"), "utf8").trim()) : own;
  if (isWorktree) yield* entriesOf(shared, entry.path, ["config", "worktrees", "modules", "index", "HEAD"]);
  yield* entriesOf(own, entry.path, ["config", "commondir", "gitdir"]);
  const content = Buffer.concat([readFileSync(join(shared, "config")), Buffer.from(STANDALONE)]);
  yield { ...entry, path: `${entry.path}/config`, bytes: content.length, content };
}

async function* entriesOf(folder: string, under: string, leftOut: string[]): AsyncGenerator<FolderEntry> {
  for await (const entry of walkFolder({ root: folder, ignores: (path) => leftOut.includes(path) }))
    yield { ...entry, path: `${under}/${entry.path}`, source: join(folder, entry.path), mode: entry.permissions };
}
