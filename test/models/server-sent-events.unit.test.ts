import fc from "fast-check";
import { expect, test } from "vitest";
import { readEventData } from "../../src/models/server-sent-events.js";
import { collect } from "../support/api.js";
import { chunkSizes, cut, wideText } from "../support/chunks.js";

test("a model's stream gives the same events, however it is cut and whatever ends its lines", async () => {
  const framing = fc.record({
    lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
    before: fc.constantFrom("", ": ping\n\n", "event: x\n"),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(wideText), framing, chunkSizes, async (texts, { lineEnd, before }, sizes) => {
      const events = texts.map((text) => JSON.stringify({ text }));
      const wire = events
        .map((data) => `${before}data: ${data}\n\n`)
        .join("")
        .replaceAll("\n", lineEnd);
      const body = ReadableStream.from(cut(Buffer.from(wire), sizes));
      expect(await collect(readEventData(body))).toEqual(events);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("an event that the end of the stream cuts off is not passed on", async () => {
  expect(await collect(readEventData(new Response('data: 1\n\ndata: {"cut').body))).toEqual(["1"]);
});
