import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { PassThrough, type Readable } from "node:stream";
import type { SupervisorConfig } from "../protocol/channel.js";
import { asUser, spawnTool, userIds } from "./user.js";

const MOST_COMPLAINT_LENGTH = 1000;

/** Unpacks a tar stream into `dir`, as the commands' user. */
export async function unpackArchive(config: SupervisorConfig, dir: string, archive: Readable): Promise<void> {
  asUser(config, () => mkdirSync(dir, { recursive: true }));
  const tar = await spawnTool(config, ["tar", "-x", "-p", "-f", "-", "-C", dir], {
    ...userIds(config),
    stdio: ["pipe", "ignore", "pipe"],
  });
  let complaint = "";
  tar.stderr?.on("data", (text) => {
    complaint = (complaint + text).slice(0, MOST_COMPLAINT_LENGTH);
  });
  if (tar.stdin) archive.pipe(tar.stdin.on("error", () => {}));
  archive.on("close", () => tar.stdin?.end());
  const [exitCode] = await once(tar, "close");
  if (exitCode !== 0) throw new Error(complaint.trim() || "tar was killed");
}

/** A tar stream of `dir` without any `.git`, read as the commands' user. It fails if a file was left out. */
export async function packArchive(config: SupervisorConfig, dir: string): Promise<Readable> {
  const tar = await spawnTool(
    config,
    ["tar", "-c", "-f", "-", "--hard-dereference", "--exclude=.git", "-C", dir, "."],
    {
      ...userIds(config),
      stdio: ["ignore", "pipe", "ignore"],
    },
  );
  const archive = new PassThrough().on("close", () => tar.stdout?.destroy());
  tar.stdout?.pipe(archive, { end: false });
  // With 1, tar only says that something changed while it was being read.
  tar.on("close", (exitCode) =>
    exitCode === 0 || exitCode === 1 ? archive.end() : archive.destroy(new Error("tar failed")),
  );
  return archive;
}
