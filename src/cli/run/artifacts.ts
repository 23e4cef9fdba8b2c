import { lstatSync } from "node:fs";
import { join } from "node:path";
import { showPaths } from "../../client/files/selection.js";
import { unixSeconds } from "../../protocol/ids.js";
import { messageOf } from "../../util/errors.js";
import { oneLine } from "../../util/escape.js";
import { pluralize } from "../../util/text.js";
import { say, warn } from "../print.js";
import type { RunFlags } from "./run-flags.js";
import type { Workspace } from "./workspace.js";

/** Resolves with whether every artifact was copied. One that fails does not stop the others. */
export async function saveArtifacts(
  workspace: Workspace,
  { artifact = [], artifactDir = "." }: RunFlags,
): Promise<boolean> {
  const isStale = (path: string) => {
    const before = workspace.copied.get(path);
    return before && unixSeconds(before.getTime()) === unixSeconds(lstatSync(join(artifactDir, path)).mtimeMs);
  };
  let succeeded = true;
  for (const glob of artifact) {
    try {
      const { copied, skipped } = await workspace.box.copyArtifacts(glob, artifactDir, { from: workspace.root });
      for (const { path, reason } of skipped) say(`Skipped ${oneLine(`${path}: ${reason}`)}.`);
      say(copied.length > 0 ? `Copied ${pluralize(copied.length, "file")} for ${glob}.` : `No file matches ${glob}.`);
      const stale = copied.filter(isStale);
      if (stale.length > 0) warn(`These were copied in, and the command did not write them: ${showPaths(stale)}.`);
    } catch (error) {
      say(`Copying ${glob} failed: ${messageOf(error)}`);
      succeeded = false;
    }
  }
  return succeeded;
}
