import { readFile, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../util/errors.js";

const MAX_READS = 20;
const READ_PAUSE_MS = 50;

/** Of several servers that write the same file at once, one does, and all resolve with what it wrote. */
export async function writeOnce(file: string, content: string): Promise<string> {
  await writeFile(file, content, { flag: "wx", mode: 0o600, flush: true }).catch((error) => {
    if (codeOf(error) !== "EEXIST") throw error;
  });
  for (let reads = 0; reads < MAX_READS; reads++) {
    const written = (await readFile(file, "utf8")).trim();
    if (written) return written;
    await sleep(READ_PAUSE_MS);
  }
  // Whoever made it died before writing.
  await writeFile(file, content);
  return content.trim();
}
