import fc from "fast-check";
import { expect, test } from "vitest";
import { CappedOutput } from "../../src/supervisor/commands/capped-output.js";

const seeded = { seed: 1, numRuns: 500 };
const MARKER = /\n\[\.\.\. (\d+) characters omitted \.\.\.\]\n/;

const piece = fc.oneof(
  fc
    .string({ unit: fc.constantFrom("a", "\n", "é", "€", "😀", "\ufeff"), maxLength: 60, size: "max" })
    .map((text) => [...Buffer.from(text)]),
  fc.array(fc.constantFrom(0, 0x80, 0xbf, 0xc0, 0xc3, 0xe0, 0xe2, 0xed, 0xa0, 0xf0, 0x9f, 0xf4, 0xff), {
    maxLength: 5,
  }),
);
const bytes = fc.array(piece).map((pieces) => Buffer.from(pieces.flat()));
const chunkSizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });

function capture(limit, written, sizes) {
  const text = { stdout: "", stderr: "" };
  const output = new CappedOutput(limit, (stream, delta) => {
    expect(delta.isWellFormed()).toBe(true);
    text[stream] += delta;
  });
  for (let at = 0, turn = 0; at < Math.max(written.stdout.length, written.stderr.length); turn++) {
    const end = at + sizes[turn % sizes.length];
    for (const stream of ["stdout", "stderr"]) output.write(stream, written[stream].subarray(at, end));
    at = end;
  }
  output.end();
  return text;
}

const decode = (buffer) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(buffer);

test("output under the cap is decoded as a whole would be, however it is cut into writes", () => {
  fc.assert(
    fc.property(bytes, bytes, chunkSizes, (stdout, stderr, sizes) => {
      const whole = { stdout: decode(stdout), stderr: decode(stderr) };
      expect(capture([...whole.stdout, ...whole.stderr].length || 1, { stdout, stderr }, sizes)).toEqual(whole);
    }),
    seeded,
  );
});

test("output over the cap keeps both ends of each stream, fills the cap, and counts what it omits", () => {
  fc.assert(
    fc.property(bytes, bytes, chunkSizes, fc.integer({ min: 1, max: 200 }), (stdout, stderr, sizes, limit) => {
      const text = capture(limit, { stdout, stderr }, sizes);
      let kept = 0;
      let total = 0;
      for (const [stream, written] of Object.entries({ stdout, stderr })) {
        const whole = [...decode(written)];
        const [head, omitted = 0, tail = ""] = text[stream].split(MARKER);
        const [headLength, tailLength] = [[...head].length, [...tail].length];
        expect(head).toBe(whole.slice(0, headLength).join(""));
        expect(tail).toBe(whole.slice(headLength + Number(omitted)).join(""));
        if (omitted) expect(Math.abs(headLength - tailLength)).toBeLessThanOrEqual(1);
        expect(headLength + tailLength).toBeGreaterThanOrEqual(Math.min(whole.length, Math.floor(limit / 2)));
        kept += headLength + tailLength;
        total += whole.length;
      }
      expect(kept).toBe(Math.min(limit, total));
    }),
    seeded,
  );
});

test("a watcher's tail is the true end of the output, whatever the cap has dropped", () => {
  const output = new CappedOutput(40, () => {});
  let all = "";
  for (const length of [10, 300, 5000, 9000, 1, 20_000, 7000, 7000, 7000]) {
    const text = Array.from({ length }, (_, index) => (all.length + index) % 7).join("");
    all += text;
    output.write("stdout", Buffer.from(text));
    expect(output.tail("stdout")).toBe(all.slice(-8192));
  }
});
