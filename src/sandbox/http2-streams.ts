import type { ClientHttp2Stream } from "node:http2";
import { Duplex, Readable } from "node:stream";
import { onBatches } from "../util/streams.js";
import { SupervisorError } from "./channel-errors.js";
import { readJson, supervisorFailure } from "./replies.js";

/** Resets a stream, unless it has ended both ways. An older supervisor hangs up after a thousand quick resets. */
function release(stream: ClientHttp2Stream): void {
  if (!stream.readableEnded || !stream.writableFinished) stream.destroy();
}

/** An HTTP/2 stream is `closed` once its last frame has come. Node 24 takes that for a failure if reading begins later. */
export function toBody(stream: ClientHttp2Stream): Readable {
  const body = new Readable({
    read: () => stream.resume(),
    destroy(error, done) {
      release(stream);
      done(error);
    },
  }).on("error", () => {});
  const onClose = () => (stream.readableEnded ? body.push(null) : body.destroy(stream.errored ?? undefined));
  if (stream.destroyed) onClose();
  else {
    onBatches(stream, (bytes) => body.push(bytes));
    stream.on("end", () => body.push(null));
    stream.on("error", (error) => body.destroy(error)).on("close", onClose);
  }
  return body;
}

/** Given a bare HTTP/2 stream, Node's HTTP server writes strings through its handle, and stray memory comes out. */
export function bytesOnly(stream: ClientHttp2Stream): Duplex {
  const duplex = new Duplex({
    read: () => stream.resume(),
    write: (chunk, _, done) => stream.write(chunk, done),
    final: (done) => stream.end(done),
    destroy(error, done) {
      release(stream);
      done(error);
    },
  });
  stream.on("data", (chunk) => duplex.push(chunk) || stream.pause()).on("end", () => duplex.push(null));
  stream.on("close", () => (stream.readableEnded && duplex.writableEnded) || duplex.destroy());
  return duplex.on("error", () => {});
}

export const statusOf = (stream: ClientHttp2Stream): Promise<number | undefined> =>
  new Promise((resolve) => {
    stream.once("response", (headers) => resolve(headers[":status"])).once("close", () => resolve(undefined));
  });

export async function failureIn(stream: ClientHttp2Stream): Promise<SupervisorError> {
  const { code, message } = await readJson(toBody(stream), supervisorFailure).finally(() => release(stream));
  return new SupervisorError(code, message);
}
