import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Readable } from "node:stream";
import type { SupervisorConfig } from "../../channel/messages.js";
import { sum } from "../../util/sum.js";
import { attempt } from "../errors.js";
import { homesOf } from "../image-user.js";
import { asUser } from "../user.js";
import { createTar } from "./archive.js";
import { listFiles } from "./files.js";
import { packSmall } from "./small-tar.js";

const MAX_MEASURED_FILES = 10_000;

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
  // Many readers of tar cannot restore holes, so those are left out only if the snapshot would otherwise be refused.
  const isTooLarge =
    sum(listFiles(config, config.workDir, MAX_MEASURED_FILES).map(({ bytes }) => bytes)) > config.diskLimitBytes;
  const format = isTooLarge ? ["--sparse", "--format=posix"] : [];
  // A system user's home can be a folder of the image, such as /usr/sbin.
  const homes = [config.env.HOME ?? config.home, ...homesOf(config)].filter(
    (home) => home !== "/" && attempt(() => statSync(home).uid) === config.uid,
  );
  const folders = [...new Set([config.workDir, config.home, ...homes])].map((path) => path.slice(1));
  return createTar(config, [...format, "--numeric-owner", "-C", "/", "--", ...folders]);
}
