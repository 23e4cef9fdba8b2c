import { posix } from "node:path";
import { MAX_FOLDER_ENTRIES } from "../../channel/messages.js";
import { ApiError } from "../../protocol/errors.js";
import type { Folder, FolderQuery } from "../../protocol/files.js";
import { codeOf } from "../../util/errors.js";
import type { RunningContainer } from "../running-container.js";
import { WORK_DIR } from "./paths.js";
import { onFiles } from "./sandbox-files.js";

/** Lists one folder, anywhere that the commands' user can read. */
export async function listFolder(
  container: RunningContainer,
  query: FolderQuery,
  signal: AbortSignal,
): Promise<Folder> {
  const path = posix.resolve(WORK_DIR, query.path);
  const listing = await onFiles(container, path, signal, (sandbox) =>
    sandbox.listFolder({ ...query, path }).catch((error) => {
      if (codeOf(error) === "ENOENT")
        throw new ApiError(404, "file_not_found", `'${path}' is not in the container.`, "path");
      if (codeOf(error) === "ENOTDIR") throw new ApiError(400, "not_a_folder", `'${path}' is not a folder.`, "path");
      if (codeOf(error) === "E2BIG") {
        const message = `'${path}' has more than ${MAX_FOLDER_ENTRIES} entries. Look for a part of a name, with 'contains'.`;
        throw new ApiError(400, "limit_exceeded", message, "contains");
      }
      throw error;
    }),
  );
  return { object: "container.folder", path, ...listing };
}
