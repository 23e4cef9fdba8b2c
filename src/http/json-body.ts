import express, { type RequestHandler } from "express";
import { FRAMES_TYPE } from "../channel/frames.js";
import { TAR_TYPE } from "../protocol/archives.js";
import { formatSize } from "../protocol/common.js";
import { ApiError, errors } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";

const MAX_DEPTH = 100;
const MAX_VALUES = 500_000;

const [QUOTE, BACKSLASH, COMMA, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\,{}[]');

/** Refuses JSON whose shape would overflow the stack or take gigabytes, before any of it is built. */
export function checkShape(json: Buffer): void {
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
export function jsonBody(limit: number): RequestHandler {
  const read = express.raw({ limit, type: () => true });
  const tooLarge = () => errors.tooLarge("The JSON body", formatSize(limit), "max_body_size");

  return async (request, response, next) => {
    if (request.method !== "POST" || request.is(["multipart", FRAMES_TYPE, TAR_TYPE])) return next();
    // Refuse a large body at once. The parser would read all of it first.
    if (Number(request.get("content-length")) > limit) throw tooLarge();
    const failure = await new Promise((resolve) => read(request, response, resolve));
    if (failure) throw (failure as { status?: number }).status === 413 ? tooLarge() : failure;
    request.body = parseJson(request.body ?? Buffer.alloc(0));
    next();
  };
}
