import { type Dirent, opendirSync, statSync } from "node:fs";
import { join } from "node:path";
import {
  type FolderListing,
  type FolderRequest,
  MAX_FOLDER_ENTRIES,
  type SupervisorConfig,
} from "../../channel/messages.js";
import { attempt, errnoError } from "../errors.js";
import { asUser } from "../user.js";

/** One page of a folder, with its folders first. A link is shown as what it leads to. */
export async function listFolder(
  config: SupervisorConfig,
  { path, contains, offset, limit }: FolderRequest,
): Promise<FolderListing> {
  const statsOf = (name: string) => attempt(() => asUser(config, () => statSync(join(path, name))));
  const isFolder = (entry: Dirent) => (entry.isSymbolicLink() ? statsOf(entry.name) : entry)?.isDirectory();

  const [folders, others]: [string[], string[]] = [[], []];
  // It is read in pieces, so that a huge folder does not hold up commands and terminals.
  for await (const entry of asUser(config, () => opendirSync(path, { bufferSize: 1024 }))) {
    if (entry.name.toLowerCase().includes(contains.toLowerCase()))
      (isFolder(entry) ? folders : others).push(entry.name);
    if (folders.length + others.length > MAX_FOLDER_ENTRIES) throw errnoError("E2BIG", `${path} has too many entries`);
  }

  const names = [...folders.sort(), ...others.sort()];
  const entries = names.slice(offset, offset + limit).map((name) => {
    const stats = statsOf(name);
    const type = stats?.isDirectory() ? "folder" : stats?.isFile() ? "file" : "other";
    return { name, type, bytes: stats?.isFile() ? stats.size : 0 } as const;
  });
  return { entries, total: names.length };
}
