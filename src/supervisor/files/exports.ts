import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Readable } from "node:stream";
import type { SupervisorConfig } from "../../channel/messages.js";
import { asUser } from "../user.js";
import { createTar } from "./archive.js";
import { packSmall } from "./small-tar.js";

/** A tar of all that a folder holds, or of one file under its own name. */
export function exportPath(config: SupervisorConfig, path: string): Buffer | Promise<Readable> {
  // This also checks that the path can be opened. Once tar has started, a failure could only break the stream.
  const small = asUser(config, () => packSmall(path));
  if (small) return small;
  const isFolder = asUser(config, () => statSync(path).isDirectory());
  const what = isFolder ? ["-C", path, "."] : ["--dereference", "-C", dirname(path), `--add-file=${basename(path)}`];
  return createTar(config, ["--no-unquote", "--hard-dereference", ...what]);
}

/** A tar of the working directory and home, to be unpacked at the root. */
export function exportSnapshot(config: SupervisorConfig): Promise<Readable> {
  if (!config.toolsDir) throw new Error("only a container has snapshots");
  // In the POSIX format, a sparse file is an ordinary entry to a reader that knows nothing of holes.
  return createTar(config, [
    "--sparse",
    "--format=posix",
    "--pax-option=delete=atime,delete=ctime",
    "--numeric-owner",
    "-C",
    "/",
    config.workDir.slice(1),
    config.home.slice(1),
  ]);
}
