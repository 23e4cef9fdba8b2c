import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf } from "../../util/errors.js";

/** Makes a folder and its parents. Node's recursive `mkdir` never returns where a parent exists and takes no entries, as in /proc. */
export async function makeFolder(path: string, hasParent = false): Promise<void> {
  try {
    await mkdir(path);
  } catch (error) {
    if (codeOf(error) === "EEXIST" || codeOf(error) === "EISDIR") return;
    if (codeOf(error) !== "ENOENT" || hasParent || dirname(path) === path) throw error;
    await makeFolder(dirname(path));
    await makeFolder(path, true);
  }
}
