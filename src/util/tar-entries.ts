import type { Readable } from "node:stream";
import { extract, type Header } from "tar-stream";

export interface TarEntry {
  header: Header;
  content: AsyncIterable<Buffer>;
}

/** What a reader leaves of an entry is dropped, and the source is closed at the end. */
export async function* tarEntries(tar: Readable): AsyncGenerator<TarEntry> {
  const entries = extract();
  tar.on("error", (error) => entries.destroy(error)).pipe(entries);
  try {
    for await (const entry of entries) {
      // Get the iterator now. An entry that fails before it is read reports that only to those who already listen.
      const pieces = (entry as AsyncIterable<Buffer>)[Symbol.asyncIterator]();
      yield { header: entry.header, content: { [Symbol.asyncIterator]: () => pieces } };
      entry.resume();
    }
  } finally {
    if (!tar.readableEnded) tar.destroy();
  }
}
