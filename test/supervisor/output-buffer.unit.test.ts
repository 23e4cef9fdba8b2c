import fc from "fast-check";
import { expect, test } from "vitest";
import { OutputBuffer } from "../../src/supervisor/processes/output-buffer.js";

const seeded = { seed: 1, numRuns: 500 };
const capacities = fc.integer({ min: 4, max: 64 });

test("a read gives the last bytes from its offset, each with its stream", () => {
  const writes = fc.array(fc.tuple(fc.constantFrom("stdout", "stderr"), fc.uint8Array({ maxLength: 80 })));
  const tagged = (stream, bytes) => [...bytes].map((byte) => `${stream} ${byte}`);
  fc.assert(
    fc.property(capacities, writes, fc.nat(200), (capacity, written, after) => {
      const buffer = new OutputBuffer(capacity);
      for (const [stream, bytes] of written) buffer.write(stream, Buffer.from(bytes));
      const all = written.flatMap(([stream, bytes]) => tagged(stream, bytes));
      const { start, pieces } = buffer.read(after);
      expect(start).toBe(Math.min(all.length, Math.max(after, all.length - capacity)));
      expect(pieces.flatMap(({ stream, bytes }) => tagged(stream, bytes))).toEqual(all.slice(start));
    }),
    seeded,
  );
});

test("a reader of whole characters never gets a broken one, however it is written and however much is dropped", () => {
  const texts = fc.string({ unit: fc.constantFrom("a", "é", "€", "😀"), maxLength: 60, size: "max" });
  fc.assert(
    fc.property(capacities, texts, fc.integer({ min: 1, max: 70 }), (capacity, text, step) => {
      const [buffer, bytes] = [new OutputBuffer(capacity), Buffer.from(text)];
      let after = 0;
      for (let at = 0; at < bytes.length; at += step) {
        buffer.write("stdout", bytes.subarray(at, at + step));
        const { start, pieces } = buffer.read(after, { wholeCharacters: true });
        const read = Buffer.concat(pieces.map((piece) => piece.bytes));
        expect(String(read)).not.toContain("\ufffd");
        expect(read).toEqual(bytes.subarray(start, start + read.length));
        after = start + read.length;
      }
      expect(after).toBe(bytes.length);
    }),
    seeded,
  );
});

test("half a character at the very end is given once no more can come", () => {
  const buffer = new OutputBuffer(16);
  buffer.write("stdout", Buffer.from("a€").subarray(0, 3));
  const read = (isFinal) => buffer.read(0, { wholeCharacters: true, isFinal }).pieces[0].bytes.length;
  expect([read(false), read(true)]).toEqual([1, 3]);
});
