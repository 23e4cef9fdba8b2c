import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import type { Draft } from "../store/data-dir/blobs.js";

/** A file's name and bytes, wherever they are held. */
export interface Content {
  filename: string;
  bytes: number;
  open(): Promise<Readable>;
}

/** A file that has arrived in a form. Its name is as the client sent it, folders included. */
export type Upload = Draft & Content;

export interface Drafts {
  draft(content: Readable): Promise<Draft>;
}

/** Rejects if the file is gone, where a plain read stream would fail only once an answer had begun. */
export const openFile = async (path: string): Promise<Readable> => (await open(path)).createReadStream();

export const inMemory = (filename: string, data: Buffer): Content => ({
  filename,
  bytes: data.length,
  open: async () => Readable.from([data], { objectMode: false }),
});

/** Some clients send a whole path, in their own system's spelling. */
export const withoutFolders = (filename: string): string => filename.split(/[\\/]/).at(-1) || "file";

/** Holds no more than the size that was declared, whatever the source sends. */
export async function readWhole({ bytes, open }: Content): Promise<Buffer> {
  const whole = Buffer.alloc(bytes);
  let filled = 0;
  for await (const chunk of (await open()) as AsyncIterable<Buffer>) {
    const copied = chunk.copy(whole, filled);
    filled += copied;
    if (copied < chunk.length) break;
  }
  return whole.subarray(0, filled);
}
