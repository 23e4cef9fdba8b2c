import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { makeFolder } from "./make-folder.js";

/** Writes a file whole or not at all, so that a cache never keeps half of one. */
export async function writeWhole(file: string, open: () => Readable | Promise<Readable>): Promise<void> {
  await makeFolder(dirname(file));
  const partial = `${file}.${randomUUID()}.partial`;
  try {
    await pipeline(await open(), createWriteStream(partial));
    await rename(partial, file);
  } finally {
    await rm(partial, { force: true });
  }
}
