import { once } from "node:events";
import type { Server, Socket } from "node:net";
import { Duplex } from "node:stream";
import { MarkerScanner } from "../channel/marker-scanner.js";
import { CHANNEL_VERSION, DIRECT_OFFER, handshakeMarker, NONCE_LENGTH, VERSION_LENGTH } from "../channel/messages.js";
import { errors } from "../protocol/errors.js";
import { randomHex } from "../protocol/ids.js";
import { ChannelLost } from "./channel-errors.js";
import type { Connection } from "./runtime.js";

const HANDSHAKE_TIMEOUT_MS = 20_000;

interface Answer {
  version: number;
  /** What follows the answer. */
  stream: Duplex;
}

/** Greets a supervisor on its stdio, and resolves with the stream on which it answers. */
export async function performHandshake({ stdio, direct }: Connection, sandboxId: string): Promise<Duplex> {
  const nonce = ((direct ? DIRECT_OFFER : "") + randomHex(NONCE_LENGTH)).slice(0, NONCE_LENGTH);
  const greeting = Buffer.concat([handshakeMarker(sandboxId), Buffer.from(nonce)]);
  const viaStdio = skipToAnswer(stdio, greeting);
  const onAnswer = (answer: Answer) => viaStdio.emit("answer", answer);
  const stopListening = direct && listenForAnswer(direct.listener, greeting, onAnswer);
  stdio.write(greeting);

  const timer = setTimeout(
    () => viaStdio.destroy(new ChannelLost("its supervisor did not answer")),
    HANDSHAKE_TIMEOUT_MS,
  );
  const [{ version, stream }] = (await once(viaStdio, "answer").finally(() => {
    clearTimeout(timer);
    stopListening?.();
  })) as [Answer];

  direct?.onAnswer(stream !== viaStdio);
  if (stream !== viaStdio) {
    // Stdio stays open for the supervisor's complaints, and because a throwaway sandbox ends with it.
    viaStdio.resume().on("close", () => stream.destroy());
    stream.on("close", () => viaStdio.destroy());
  }
  if (version === CHANNEL_VERSION) return stream;
  stream.destroy();
  throw errors.sandboxFailed("it was started by an incompatible version of Shellyard. Create a new container.");
}

/** Returns stdio without what an earlier connection left in it. The result emits `answer` where that ends. */
function skipToAnswer(stdio: Duplex, greeting: Buffer): Duplex {
  const scanner = new MarkerScanner(greeting, VERSION_LENGTH);
  const stream = new Duplex({
    read: () => stdio.resume(),
    writev: (writes, done) => stdio.write(Buffer.concat(writes.map(({ chunk }) => chunk)), done),
    destroy(error, done) {
      stdio.destroy();
      done(error);
    },
  }).on("error", () => {});
  const fail = (reason: string) => stream.destroy(new ChannelLost(reason));

  let greeted = false;
  stdio.on("data", (chunk: Buffer) => {
    const answer = greeted ? undefined : scanner.scan(chunk);
    greeted ||= answer !== undefined;
    if (greeted && !stream.push(answer?.rest ?? chunk)) stdio.pause();
    if (answer) stream.emit("answer", { version: Number(answer.field.toString()), stream } satisfies Answer);
  });
  stdio.on("error", (error) => fail(error.message));
  for (const event of ["end", "close"]) stdio.on(event, () => fail("its supervisor exited"));
  return stream;
}

/**
 * Any user of this machine can connect, and only the supervisor knows the greeting. Returns the function that stops
 * listening and drops all other callers.
 */
function listenForAnswer(listener: Server, greeting: Buffer, onAnswer: (answer: Answer) => void): () => void {
  const strangers = new Set<Socket>();
  listener.on("connection", (socket) => {
    strangers.add(socket);
    socket.on("error", () => {}).on("close", () => strangers.delete(socket));
    socket.on("readable", function readAnswer() {
      const answer: Buffer | null = socket.read(greeting.length + VERSION_LENGTH);
      if (!answer) return;
      socket.off("readable", readAnswer);
      // The server speaks next. Node's HTTP/2 can crash on bytes that a socket has read before it takes over.
      if (!answer.subarray(0, -VERSION_LENGTH).equals(greeting) || socket.readableLength > 0)
        return void socket.destroy();
      strangers.delete(socket);
      onAnswer({ version: Number(answer.subarray(-VERSION_LENGTH).toString()), stream: socket });
    });
  });
  return () => {
    listener.close();
    for (const socket of strangers) socket.destroy();
  };
}
