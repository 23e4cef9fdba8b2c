import { createParser } from "eventsource-parser";

/** Yields the data of each server-sent event in a reply, however its bytes are split into chunks. */
export async function* readEventData(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const ready: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => ready.push(data) });
  const decoder = new TextDecoder();
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* ready.splice(0);
  }
  // The parser holds back a last carriage return, in case a line feed follows.
  parser.feed("\n");
  yield* ready;
}
