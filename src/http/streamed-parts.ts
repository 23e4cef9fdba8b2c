import { PassThrough, Readable } from "node:stream";
import type { Request } from "express";
import { errors } from "../protocol/errors.js";
import { createFormParser, malformedForm, unescapeFilename } from "./multipart.js";

const MAX_TEXT_BYTES = 1 << 20;

export interface StreamedPart {
  filename: string;
  content: AsyncIterable<Buffer>;
}

/** Yields the parts of a form that have this name, with nothing kept on disk. Each must be read before the next comes. */
export async function* streamParts(request: Request, field: string): AsyncGenerator<StreamedPart> {
  const parts = new PassThrough({ objectMode: true });
  const parser = createFormParser(request, { fieldSize: MAX_TEXT_BYTES, fields: 50 })
    .on("file", (name, content, { filename = "" }) => {
      content.on("error", () => {});
      if (name === field) parts.write({ filename: unescapeFilename(filename), content });
      else content.resume();
    })
    .on("field", (name, text, { valueTruncated }) => {
      if (valueTruncated) parts.destroy(errors.tooLarge("A part with no file name", `${MAX_TEXT_BYTES} bytes`));
      else if (name === field) parts.write({ filename: "", content: Readable.from([Buffer.from(text)]) });
    })
    .on("error", (error) => parts.destroy(malformedForm(error)))
    .on("finish", () => parts.end());
  request.on("close", () => request.complete || parser.destroy(errors.cancelled())).pipe(parser);
  try {
    yield* parts;
  } finally {
    // The rest is read and dropped, since many clients look at the answer only once they have sent everything.
    request.unpipe(parser).resume();
    parser.destroy();
  }
}
