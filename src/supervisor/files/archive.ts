import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { PassThrough, type Readable } from "node:stream";
import type { SupervisorConfig } from "../../channel/messages.js";
import { onBatches, pipeInBatches } from "../../util/streams.js";
import { attempt } from "../errors.js";
import { readStart } from "../read-start.js";
import { asUser, spawnTool } from "../user.js";
import { MAX_SMALL_BYTES, unpackSmall } from "./small-tar.js";

const MAX_STDERR_LENGTH = 1000;

/** Modes are kept and owners are not. */
const UNPACK_FLAGS = ["-p", "--no-same-owner", "--no-unquote", "--record-size=256K"];

/** Tar still tries to set the mode of the folder that it unpacks into, which may be another user's. */
const ONLY_TOP_FOLDER_REFUSED = /^(\S+: \.: Cannot (change mode|utime).*\n)+\S+: Exiting with failure.*\n$/;

/**
 * Unpacks a tar stream into `dir`, as the commands' user. A folder that exists, such as /tmp, stays as it is, but a file
 * replaces an empty one. With `inPlace` that is an error, and what exists is written over.
 */
export async function unpackArchive(
  config: SupervisorConfig,
  dir: string,
  archive: Readable,
  inPlace = false,
): Promise<void> {
  const flags = [...UNPACK_FLAGS, inPlace ? "--overwrite" : "--no-overwrite-dir"];
  asUser(config, () => mkdirSync(dir, { recursive: true }));
  const start = await readStart(archive, MAX_SMALL_BYTES);
  // If this fails, so will `tar`, in its own words.
  if (archive.readableEnded && attempt(() => asUser(config, () => unpackSmall(start, dir)))) return;

  const tar = await spawnTool(config, ["tar", "-x", ...flags, "-f", "-", "-C", dir], ["pipe", "ignore", "pipe"]);
  let stderr = "";
  tar.stderr?.on("data", (text) => {
    stderr = (stderr + text).slice(-MAX_STDERR_LENGTH);
  });
  tar.stdin?.on("error", () => {}).write(start);
  if (archive.readableEnded || archive.destroyed) tar.stdin?.end();
  else if (tar.stdin)
    pipeInBatches(
      archive.on("close", () => tar.stdin?.end()),
      tar.stdin,
    );
  const [exitCode] = await once(tar, "close");
  if (exitCode !== 0 && !ONLY_TOP_FOLDER_REFUSED.test(stderr)) throw new Error(stderr.trim() || "tar was killed");
}

/** A tar stream of `dir` without any `.git`. */
export const packArchive = (config: SupervisorConfig, dir: string): Promise<Readable> =>
  createTar(config, ["--hard-dereference", "--exclude=.git", "-C", dir, "."]);

/** Reads as the commands' user. The stream fails if a file was left out. */
export async function createTar(config: SupervisorConfig, args: string[]): Promise<Readable> {
  const tar = await spawnTool(
    config,
    ["tar", "-c", "--record-size=64K", "-f", "-", ...args],
    ["ignore", "pipe", "ignore"],
  );
  const archive = new PassThrough().on("close", () => tar.stdout?.destroy());
  if (tar.stdout) onBatches(tar.stdout, (bytes) => archive.write(bytes));
  archive.on("drain", () => tar.stdout?.resume());
  // With 1, tar only says that something changed while it was being read.
  tar.on("close", (exitCode) =>
    exitCode === 0 || exitCode === 1 ? archive.end() : archive.destroy(new Error("tar failed")),
  );
  return archive;
}
