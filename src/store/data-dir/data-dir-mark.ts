import { join } from "node:path";
import { randomHex } from "../../protocol/ids.js";
import type { MetaStore } from "../meta-store.js";
import { writeOnce } from "./write-once.js";

export const MARK_KEY = "data_dir_mark";

/** A server with a folder of its own would lose files: the others would find their rows, and not their bytes. */
export async function checkDataDir(dataDir: string, meta: MetaStore): Promise<void> {
  const mark = await writeOnce(join(dataDir, "folder-id"), randomHex(16));
  if ((await meta.remember(MARK_KEY, () => mark)) === mark) return;
  throw new Error(
    `${dataDir} is not the data folder that this database's other servers use. Mount their volume there, or set SHELLYARD_DATA_DIR.`,
  );
}
