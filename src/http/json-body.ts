import { pipeline, type Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate } from "node:zlib";
import type { Request, RequestHandler } from "express";
import { type Reservation, SMALL_REQUEST_BYTES } from "../access/memory-budget.js";
import { FRAMES_TYPE } from "../channel/frames.js";
import { TAR_TYPE } from "../protocol/archives.js";
import { formatSize } from "../protocol/common.js";
import { ApiError, errors } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";
import { streamedBody } from "./streamed-body.js";

const MAX_DEPTH = 100;
const MAX_VALUES = 500_000;

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\,{}[]');

/** Refuses JSON whose shape would overflow the stack or take gigabytes, before any of it is built. */
function checkShape(json: Buffer): void {
  let depth = 0;
  let values = 0;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index];
    if (byte === QUOTE) {
      for (index++; index < json.length && json[index] !== QUOTE; ) index += json[index] === BACKSLASH ? 2 : 1;
    } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
    else if (byte === COMMA || byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      if (byte !== COMMA && ++depth > MAX_DEPTH) {
        throw errors.invalid(null, `The JSON body is nested deeper than the limit of ${MAX_DEPTH} levels.`);
      }
      if (++values > MAX_VALUES) throw errors.tooLarge("The JSON body", `${MAX_VALUES} values`);
    }
  }
}

export function parseJson(json: Buffer): unknown {
  checkShape(json);
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(json) || "{}");
  } catch (error) {
    throw new ApiError(400, "invalid_json", `The request body is not valid JSON in UTF-8: ${messageOf(error)}.`);
  }
}

/** Any body but multipart, frames or a tar is read as JSON, since `curl -d` labels it as a form. */
export const jsonBody =
  (limit: number, methods = ["POST"]): RequestHandler =>
  async (request, response, next) => {
    if (!methods.includes(request.method) || request.is(["multipart", FRAMES_TYPE, TAR_TYPE])) return next();
    request.body = parseJson(await readBody(request, limit, response.locals.memory));
    next();
  };

export async function readBody(request: Request, limit: number, memory: Reservation): Promise<Buffer> {
  const tooLarge = () => errors.tooLarge("The JSON body", formatSize(limit), "max_body_size");
  const declared = Number(request.get("content-length") ?? 0);
  if (declared > limit) throw tooLarge();

  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of decompressed(request)) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    // A large body reserves all that it needs at once, or several could each get a part and none could finish.
    const missing = (size > SMALL_REQUEST_BYTES ? Math.max(size, declared) : size) - memory.bytes;
    if (missing > 0) await memory.add(missing);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const DECOMPRESSORS = new Map<string, () => Transform>([
  ["gzip", createGunzip],
  ["deflate", createInflate],
  ["br", createBrotliDecompress],
]);

export async function* decompressed(request: Request): AsyncGenerator<Buffer> {
  const encoding = request.get("content-encoding")?.toLowerCase() || "identity";
  if (encoding === "identity") return yield* streamedBody(request);
  const unreadable = (status: number, reason: string) =>
    new ApiError(status, null, `The request cannot be read: ${reason}.`);
  const decompressor = DECOMPRESSORS.get(encoding)?.();
  if (!decompressor)
    throw unreadable(415, `unsupported content encoding "${encoding.slice(0, 50)}". Use gzip, deflate or br`);
  try {
    yield* pipeline(streamedBody(request), decompressor, () => {});
  } catch (error) {
    throw error instanceof ApiError ? error : unreadable(400, messageOf(error));
  }
}
