import fc from "fast-check";

/** Sizes for `cut`. They are often 1, so that a stream is cut at every byte somewhere. */
export const chunkSizes = fc.array(fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 40 })), { minLength: 1 });

/** Splits the bytes into chunks of these sizes, which are repeated as often as needed. */
export function* cut(bytes, sizes) {
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + sizes[turn % sizes.length];
    yield bytes.subarray(at, end);
    at = end;
  }
}

/** Text with characters of one to four bytes. */
export const wideText = fc.string({ unit: fc.constantFrom("a", " ", "\n", '"', "é", "€", "😀") });
