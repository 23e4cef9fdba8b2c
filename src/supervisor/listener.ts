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

/** The server is trusted, and may cancel any number of requests. Node takes these from 22.10 on. */
const ANY_RESETS = { streamResetBurst: 2 ** 31 - 1, streamResetRate: 2 ** 31 - 1 };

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
  const server = createServer({ settings: HTTP2_SETTINGS, maxSessionMemory: 256, ...ANY_RESETS });
  server.on("stream", onStream);
  server.on("session", (session) => session.setLocalWindowSize(HTTP2_CONNECTION_WINDOW));
  const marker = handshakeMarker(sandboxId);
  const version = Buffer.from(String(CHANNEL_VERSION).padStart(VERSION_LENGTH));
  const serve = (output: Writable): Duplex => {
    const connection = connectionTo(output);
    server.emit("connection", connection);
    return connection;
  };
  let latest: Duplex | undefined;

  return (input: Readable, output: Writable, onEnd = () => {}): (() => void) => {
    const scanner = new MarkerScanner(marker, NONCE_LENGTH);
    /** What carries the channel since the last handshake on this input: `onStdio`, or else the direct socket. */
    let own: Duplex | undefined;
    let onStdio: Duplex | undefined;
    const adopt = (stream: Duplex) => {
      latest = own = stream.on("close", onEnd);
    };
    const answerHere = (answer: Buffer) => {
      output.write(answer);
      onStdio = serve(output);
      adopt(onStdio);
    };

    input.on("data", (chunk: Buffer) => {
      const handshake = scanner.scan(chunk);
      if (handshake) {
        const answer = Buffer.concat([marker, handshake.field, version]);
        latest?.destroy();
        if (!handshake.field.toString().startsWith(DIRECT_OFFER)) answerHere(answer);
        else {
          const onFailure = () => answerHere(answer);
          const socket: Duplex = connect(DIRECT_SOCKET, () => {
            adopt(socket.off("error", onFailure));
            answerDirectly(socket, answer, serve);
          }).on("error", onFailure);
        }
      }
      if (onStdio && !onStdio.destroyed) onStdio.push(handshake?.rest ?? chunk);
    });
    return () => own?.destroy();
  };
}

/** Nothing may follow the answer until the server has spoken. */
function answerDirectly(socket: Duplex, answer: Buffer, serve: (output: Writable) => Duplex): void {
  let connection: Duplex | undefined;
  socket.on("error", () => {}).on("close", () => connection?.destroy());
  socket.on("data", (chunk) => {
    connection ??= serve(socket).on("close", () => socket.destroy());
    connection.push(chunk);
  });
  socket.write(answer);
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
