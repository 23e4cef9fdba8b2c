import type { Request, Response } from "express";
import { keepAlive } from "../../http/keep-alive.js";
import { containerUser } from "../../protocol/containers.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { unlessAborted } from "../../util/signals.js";
import { waitForDrain } from "../../util/streams.js";
import { MAX_TIMER_MS } from "../../util/time.js";
import type { SandboxCall } from "../route.js";
import { DEFAULT_USER } from "../sandboxes.js";

/**
 * As much of the Connect protocol as E2B's SDKs use: JSON, with unary calls as plain POSTs. In a streamed call each message
 * is framed by a byte of flags and its length.
 */

export const CONNECT_TYPE = "application/connect+json";

const HEADER_BYTES = 5;
const LAST_FRAME = 2;

export const isRpc = ({ path }: Request): boolean => /\/\w+\.\w+\/\w+$/.test(path);

export function unframe(bytes: Buffer): Buffer {
  if (bytes[0] === 0 && bytes.length >= HEADER_BYTES && bytes.readUInt32BE(1) === bytes.length - HEADER_BYTES)
    return bytes.subarray(HEADER_BYTES);
  throw errors.invalid(null, "A streamed call takes one uncompressed frame of JSON.");
}

function frame(message: object, flags = 0): Buffer {
  const bytes = Buffer.from(" ".repeat(HEADER_BYTES) + JSON.stringify(message));
  bytes.writeUInt8(flags);
  bytes.writeUInt32BE(bytes.length - HEADER_BYTES, 1);
  return bytes;
}

function begin(response: Response): Response {
  return response.headersSent
    ? response
    : response.writeHead(200, { "content-type": CONNECT_TYPE, "x-accel-buffering": "no" });
}

export function endStream(response: Response, error?: { code: string; message: string }): void {
  begin(response).end(frame({ error }, LAST_FRAME));
}

/** Begins a streamed answer with its first message. The function that it returns sends another, at the reader's pace. */
export function openStream({ response, signal }: SandboxCall, first: object, filler: object) {
  begin(response).write(frame(first));
  keepAlive(response, frame(filler));
  return async (message: object): Promise<void> => {
    if (!response.write(frame(message))) await unlessAborted(waitForDrain(response), signal);
  };
}

/** The time that the client gives to the call, if it has set a limit. */
export function timeoutOf(request: Request): number | undefined {
  const ms = Math.ceil(Number(request.get("connect-timeout-ms")));
  return ms > 0 ? Math.min(ms, MAX_TIMER_MS) : undefined;
}

export const deadlineExceeded = (): ApiError =>
  new ApiError(504, "cancelled", "The command reached its timeout, and was killed");

/** An RPC names its user as Basic authentication does, and a transfer in its query. */
export function userOf(request: Request): string {
  const [, login] = /^Basic (.+)$/i.exec(request.get("authorization") ?? "") ?? [];
  // A URL's signature covers its query, and not its headers.
  const given =
    login && !request.query.signature ? Buffer.from(login, "base64").toString().split(":")[0] : request.query.username;
  const user = containerUser.safeParse(given || DEFAULT_USER).data;
  if (!user) throw errors.invalid("user", "The user's name is not valid. Give one of the image's users, such as root.");
  return user;
}
