import { rmSync } from "node:fs";
import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import { connect, createServer as createSocketServer } from "node:net";
import { Duplex, type Readable, type Writable } from "node:stream";
import { MarkerScanner } from "../channel/marker-scanner.js";
import {
  CHANNEL_VERSION,
  DIRECT_OFFER,
  DIRECT_SOCKET,
  HTTP2_CONNECTION_WINDOW,
  HTTP2_SETTINGS,
  handshakeMarker,
  NONCE_LENGTH,
  VERSION_LENGTH,
} from "../channel/messages.js";

export type StreamHandler = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void;

/** In a pod or on Podman, where a relay joins each exec to the socket. Only root can open it. */
export function listenOnSocket(path: string, sandboxId: string, onStream: StreamHandler, onHangUp: () => void): void {
  const serve = channelServer(sandboxId, onStream);
  rmSync(path, { force: true });
  const umask = process.umask(0o077);
  createSocketServer((socket) => {
    const hangUp = serve(socket, socket, () => socket.destroy());
    socket
      .on("error", () => {})
      .on("close", hangUp)
      .on("close", onHangUp);
  }).listen(path);
  process.umask(umask);
}

/** Stdio stays open when a server dies. */
export function listenOnStdio(sandboxId: string, onStream: StreamHandler): void {
  channelServer(sandboxId, onStream)(process.stdin, process.stdout);
}

/** Serves HTTP/2 after a handshake. Each handshake replaces the connection before it, so there is one server at a time. */
function channelServer(sandboxId: string, onStream: StreamHandler) {
  const server = createServer({ settings: HTTP2_SETTINGS, maxSessionMemory: 256 });
  server.on("stream", onStream);
  server.on("session", (session) => session.setLocalWindowSize(HTTP2_CONNECTION_WINDOW));
  const marker = handshakeMarker(sandboxId);
  const version = Buffer.from(String(CHANNEL_VERSION).padStart(VERSION_LENGTH));
  let latest: Duplex | undefined;

  /** Answers a handshake, and returns the connection that then takes what `output`'s other half receives. */
  const accept = (output: Writable, nonce: Buffer): Duplex => {
    output.write(Buffer.concat([marker, nonce, version]));
    latest = connectionTo(output);
    server.emit("connection", latest);
    return latest;
  };

  return (input: Readable, output: Writable, onEnd = () => {}): (() => void) => {
    const scanner = new MarkerScanner(marker, NONCE_LENGTH);
    let connection: Duplex | undefined;
    let direct: Duplex | undefined;
    input.on("data", (chunk: Buffer) => {
      const handshake = scanner.scan(chunk);
      if (handshake) {
        const nonce = handshake.field;
        const answerHere = () => {
          connection = accept(output, nonce).on("close", onEnd);
        };
        latest?.destroy();
        if (!nonce.toString().startsWith(DIRECT_OFFER)) answerHere();
        else latest = direct = callServer((socket) => accept(socket, nonce).on("close", onEnd), answerHere);
      }
      if (connection && !connection.destroyed) connection.push(handshake?.rest ?? chunk);
    });
    return () => (direct ?? connection)?.destroy();
  };
}

/** Connects to the direct socket, and joins it to the connection that `accept` returns. */
function callServer(accept: (socket: Duplex) => Duplex, onFailure: () => void): Duplex {
  const socket = connect(DIRECT_SOCKET).on("error", onFailure);
  return socket.on("connect", () => {
    socket.off("error", onFailure).on("error", () => {});
    const connection = accept(socket).on("close", () => socket.destroy());
    socket.on("data", (chunk) => connection.push(chunk)).on("close", () => connection.destroy());
  });
}

/**
 * It takes all input at once, which HTTP/2's windows bound. Node's HTTP/2 reads nothing while a write waits, so with a
 * bare socket at both ends, two large transfers would lock each other.
 */
const connectionTo = (output: Writable): Duplex =>
  new Duplex({
    read() {},
    writev: (writes, done) => output.write(Buffer.concat(writes.map(({ chunk }) => chunk)), done),
  }).on("error", () => {});
