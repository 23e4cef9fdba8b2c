import { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { ChannelLost } from "../channel-errors.js";

/** The first byte of each message names its stream. */
const STDIN = 0;
const STDOUT = 1;

/** Load balancers and the kubelet end a connection that is silent for long. */
const PING_EVERY_MS = 30_000;
const ANSWER_TIMEOUT_MS = 20_000;

/** The stdin and stdout of an exec, with back-pressure both ways. */
export function openStdio(socket: WebSocket): Duplex {
  const ping = setInterval(() => socket.readyState === socket.OPEN && socket.ping(), PING_EVERY_MS).unref();
  const stdio = new Duplex({
    read: () => socket.resume(),
    write: (chunk, _, done) => socket.send(Buffer.concat([Buffer.of(STDIN), chunk]), done),
    destroy(error, done) {
      socket.terminate();
      done(error);
    },
  });
  socket.on("message", (message: Buffer) => {
    if (message[0] === STDOUT && message.length > 1 && !stdio.push(message.subarray(1))) socket.pause();
  });
  socket
    .on("error", () => {})
    .on("close", () => {
      clearInterval(ping);
      stdio.push(null);
    });
  return stdio.on("error", () => {});
}

/** Resolves once the program has said something, which is dropped. */
export function answered(stdio: Duplex): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    const fail = () => {
      stdio.destroy();
      reject(new ChannelLost("an exec in its pod did not reach the supervisor"));
    };
    const timer = setTimeout(fail, ANSWER_TIMEOUT_MS).unref();
    stdio.once("end", fail).once("data", () => {
      clearTimeout(timer);
      resolve(stdio.off("end", fail));
    });
  });
}
