import { closeSync, constants, openSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import type { SupervisorConfig } from "../protocol/channel.js";
import { asUser, spawnTool, userIds } from "./user.js";

/** A tar of all that a folder holds, or of one file under its own name. */
export function exportPath(config: SupervisorConfig, path: string): Promise<Readable> {
  const isFolder = asUser(config, () => {
    // Once tar has started, its failure can only break the stream.
    closeSync(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
    return statSync(path).isDirectory();
  });
  const what = isFolder ? ["-C", path, "."] : ["--dereference", "-C", dirname(path), `--add-file=${basename(path)}`];
  return createTar(config, ["--no-unquote", "--hard-dereference", ...what]);
}

/** A tar of the working directory and home, to be unpacked at the root. */
export function exportSnapshot(config: SupervisorConfig): Promise<Readable> {
  if (!config.toolsDir) throw new Error("only a container has snapshots");
  return createTar(config, ["--numeric-owner", "-C", "/", config.workDir.slice(1), config.home.slice(1)]);
}

/** Reads as the commands' user. The stream fails if a file was left out. */
async function createTar(config: SupervisorConfig, args: string[]): Promise<Readable> {
  const tar = await spawnTool(config, ["tar", "-c", "-f", "-", ...args], {
    ...userIds(config),
    stdio: ["ignore", "pipe", "ignore"],
  });
  const archive = new PassThrough().on("close", () => tar.stdout?.destroy());
  tar.stdout?.pipe(archive, { end: false });
  tar.on("close", (exitCode) =>
    exitCode === 0 || exitCode === 1 ? archive.end() : archive.destroy(new Error("tar failed")),
  );
  return archive;
}
