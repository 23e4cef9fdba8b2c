import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeFrame, FrameDecoder, FrameKind } from "../../src/channel/frames.js";
import { MarkerScanner } from "../../src/channel/marker-scanner.js";
import { handshakeMarker } from "../../src/channel/messages.js";
import { readRawRequest } from "../../src/channel/raw-request.js";
import { ChannelLost } from "../../src/sandbox/channel-errors.js";
import { CommandReader } from "../../src/sandbox/command-reader.js";
import { exited } from "../support/api.js";
import { chunkSizes, cut, wideText } from "../support/chunks.js";

const seeded = { seed: 1, numRuns: 300 };

test("frames come out as they went in, however the stream is cut", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.integer({ min: 1, max: 3 }), fc.uint8Array())), chunkSizes, (frames, sizes) => {
      const decoder = new FrameDecoder();
      const stream = Buffer.concat(frames.map(([kind, payload]) => encodeFrame(kind, Buffer.from(payload))));
      const decoded = [...cut(stream, sizes)].flatMap((chunk) => [...decoder.decode(chunk)]);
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
      chunkSizes,
      (stale, torn, after, sizes) => {
        const scanner = new MarkerScanner(marker, 4);
        const fields = [];
        const rest = [];
        for (const chunk of cut(
          Buffer.concat([stale, marker.subarray(0, torn), marker, Buffer.from("1234"), after]),
          sizes,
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

test("a raw request gives the same opening and stdin, however it is cut", async () => {
  await fc.assert(
    fc.asyncProperty(wideText, fc.array(fc.uint8Array()), chunkSizes, async (command, pieces, sizes) => {
      const opening = JSON.stringify({ command });
      const frames = [encodeFrame(3, opening), ...pieces.map((piece) => encodeFrame(0, Buffer.from(piece)))];
      const request = await readRawRequest(Readable.from(cut(Buffer.concat(frames), sizes)));
      expect([String(request.opening), await buffer(request.stdin)]).toEqual([opening, Buffer.concat(pieces)]);
    }),
    seeded,
  );
});

test("a command's output is read once and whole, wherever the channel was lost and however the reply is cut", async () => {
  const writes = fc.array(fc.tuple(fc.constantFrom("stdout", "stderr"), wideText));
  await fc.assert(
    fc.asyncProperty(writes, fc.nat(), chunkSizes, async (written, lostAt, sizes) => {
      const output = Buffer.concat(written.map(([stream, text]) => encodeFrame(FrameKind[stream], text)));
      const ending = encodeFrame(FrameKind.ending, JSON.stringify({ outcome: exited(0), durationMs: 1, notes: [] }));
      const streamed = { stdout: "", stderr: "" };
      const reader = new CommandReader(10_000, {
        onOutput(stream, text) {
          streamed[stream] += text;
        },
      });
      const read = (bytes) =>
        reader.read(async (isWhole) => {
          if (![...cut(bytes, sizes)].some(isWhole)) throw new ChannelLost();
        });

      await expect(read(output.subarray(0, lostAt % (output.length + 1)))).rejects.toBeInstanceOf(ChannelLost);
      const result = await read(Buffer.concat([output, ending]));

      const whole = (name) => written.flatMap(([stream, text]) => (stream === name ? text : [])).join("");
      expect(streamed).toEqual({ stdout: whole("stdout"), stderr: whole("stderr") });
      expect(result).toMatchObject(streamed);
    }),
    seeded,
  );
});

const ENDING = encodeFrame(FrameKind.ending, JSON.stringify({ outcome: exited(0), durationMs: 1, notes: [] }));

function readWithStrayBytes(stray, at) {
  const answer = Buffer.concat([ENDING.subarray(0, at), stray, ENDING.subarray(at)]);
  return new CommandReader(10_000, { onOutput() {} }).read(async (isWhole) => {
    if (!isWhole(answer)) throw new Error("still waiting");
  });
}

test.for([1, 2, 3, 4, 5, 6, 7])(
  "an answer that %i stray bytes have shifted fails, and is not waited for",
  async (count) => {
    await expect(readWithStrayBytes(Buffer.alloc(count), 0)).rejects.toMatchObject({ code: "sandbox_failed" });
  },
);

test.for([1, 7, 8, 20])("an answer with %i stray bytes in or after its ending fails too", async (count) => {
  for (const at of [12, ENDING.length])
    await expect(readWithStrayBytes(Buffer.alloc(count, 1), at)).rejects.toMatchObject({ code: "sandbox_failed" });
});
