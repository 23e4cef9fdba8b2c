import { type Dirent, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { FolderListing, FolderRequest, SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { asUser } from "../user.js";

/** One page of a folder, with its folders first. A link is shown as what it leads to. */
export function listFolder(config: SupervisorConfig, { path, contains, offset, limit }: FolderRequest): FolderListing {
  return asUser(config, () => {
    const statsOf = ({ name }: Dirent) => attempt(() => statSync(join(path, name)));
    const isFolder = (entry: Dirent) => (entry.isSymbolicLink() ? statsOf(entry) : entry)?.isDirectory() ?? false;
    const matching = readdirSync(path, { withFileTypes: true })
      .filter(({ name }) => name.toLowerCase().includes(contains.toLowerCase()))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    const ordered = [...matching.filter(isFolder), ...matching.filter((entry) => !isFolder(entry))];

    const entries = ordered.slice(offset, offset + limit).map((entry) => {
      const stats = statsOf(entry);
      const type = stats?.isDirectory() ? "folder" : stats?.isFile() ? "file" : "other";
      return { name: entry.name, type, bytes: stats?.isFile() ? stats.size : 0 } as const;
    });
    return { entries, total: ordered.length };
  });
}
