import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import { Duplex } from "node:stream";
import {
  CHANNEL_VERSION,
  HTTP2_CONNECTION_WINDOW,
  HTTP2_SETTINGS,
  handshakeMarker,
  NONCE_LENGTH,
  VERSION_LENGTH,
} from "../protocol/channel.js";
import { MarkerScanner } from "../protocol/marker-scanner.js";

export type StreamHandler = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void;

/** Serves HTTP/2 on stdio. Stdio stays open when a server dies, so each handshake replaces the connection before it. */
export function listenOnStdio(sandboxId: string, onStream: StreamHandler): void {
  const server = createServer({ settings: HTTP2_SETTINGS, maxSessionMemory: 256 });
  server.on("stream", onStream);
  server.on("session", (session) => session.setLocalWindowSize(HTTP2_CONNECTION_WINDOW));

  const marker = handshakeMarker(sandboxId);
  const scanner = new MarkerScanner(marker, NONCE_LENGTH);
  const version = Buffer.from(String(CHANNEL_VERSION).padStart(VERSION_LENGTH));
  let connection: Duplex | undefined;

  process.stdin.on("data", (chunk: Buffer) => {
    const handshake = scanner.scan(chunk);
    if (handshake) {
      connection?.destroy();
      process.stdout.write(Buffer.concat([marker, handshake.field, version]));
      connection = stdoutConnection();
      server.emit("connection", connection);
    }
    if (connection && !connection.destroyed) connection.push(handshake?.rest ?? chunk);
  });
}

const stdoutConnection = (): Duplex =>
  new Duplex({
    read() {},
    writev: (writes, done) => process.stdout.write(Buffer.concat(writes.map(({ chunk }) => chunk)), done),
  }).on("error", () => {});
