import { once } from "node:events";
import { mkdirSync } from "node:fs";
import type { Readable } from "node:stream";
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
