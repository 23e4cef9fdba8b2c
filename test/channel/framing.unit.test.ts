import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeFrame, FrameDecoder } from "../../src/channel/frames.js";
import { MarkerScanner } from "../../src/channel/marker-scanner.js";
import { handshakeMarker } from "../../src/channel/messages.js";

const seeded = { seed: 1, numRuns: 300 };
const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

function* cut(data, chunkSizes) {
  for (let at = 0, turn = 0; at < data.length; turn++) {
    const end = at + chunkSizes[turn % chunkSizes.length];
    yield data.subarray(at, end);
    at = end;
  }
}

test("frames come out as they went in, however the stream is cut", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.integer({ min: 1, max: 3 }), fc.uint8Array())), sizes, (frames, chunkSizes) => {
      const decoder = new FrameDecoder();
      const stream = Buffer.concat(frames.map(([kind, payload]) => encodeFrame(kind, Buffer.from(payload))));
      const decoded = [...cut(stream, chunkSizes)].flatMap((chunk) => [...decoder.decode(chunk)]);
      const byByte = (pieces) => pieces.flatMap(([kind, payload]) => [...payload].map((byte) => [kind, byte]));
      expect(byByte(decoded)).toEqual(byByte(frames));
    }),
    seeded,
  );
});

test("a handshake is found behind any stale bytes, half a handshake included", () => {
  const marker = handshakeMarker("abc");
  fc.assert(
    fc.property(
      fc.uint8Array(),
      fc.nat(marker.length - 1),
      fc.uint8Array(),
      sizes,
      (stale, torn, after, chunkSizes) => {
        const scanner = new MarkerScanner(marker, 4);
        const fields = [];
        const rest = [];
        for (const chunk of cut(
          Buffer.concat([stale, marker.subarray(0, torn), marker, Buffer.from("1234"), after]),
          chunkSizes,
        )) {
          const found = scanner.scan(chunk);
          if (found) fields.push(found.field.toString());
          if (fields.length > 0) rest.push(...(found?.rest ?? chunk));
        }
        expect({ fields, rest }).toEqual({ fields: ["1234"], rest: [...after] });
      },
    ),
    seeded,
  );
});
