import { once } from "node:events";
import { Duplex } from "node:stream";
import { MarkerScanner } from "../channel/marker-scanner.js";
import { CHANNEL_VERSION, handshakeMarker, NONCE_LENGTH, VERSION_LENGTH } from "../channel/messages.js";
import { errors } from "../protocol/errors.js";
import { randomHex } from "../protocol/ids.js";
import { ChannelLost } from "./channel-errors.js";

const HANDSHAKE_TIMEOUT_MS = 20_000;

/** Skips whatever an earlier connection left in the stream, and resolves with the stream from there on. */
export async function performHandshake(stdio: Duplex, sandboxId: string): Promise<Duplex> {
  const greeting = Buffer.concat([handshakeMarker(sandboxId), Buffer.from(randomHex(NONCE_LENGTH))]);
  const scanner = new MarkerScanner(greeting, VERSION_LENGTH);
  const connection = new Duplex({
    read: () => stdio.resume(),
    writev: (writes, done) => stdio.write(Buffer.concat(writes.map(({ chunk }) => chunk)), done),
    destroy(error, done) {
      stdio.destroy();
      done(error);
    },
  }).on("error", () => {});
  const fail = (reason: string) => connection.destroy(new ChannelLost(reason));

  let greeted = false;
  stdio.on("data", (chunk: Buffer) => {
    const answer = greeted ? undefined : scanner.scan(chunk);
    greeted ||= answer !== undefined;
    if (greeted && !connection.push(answer?.rest ?? chunk)) stdio.pause();
    if (answer) connection.emit("version", Number(answer.field.toString()));
  });
  stdio.on("error", (error) => fail(error.message));
  for (const event of ["end", "close"]) stdio.on(event, () => fail("its supervisor exited"));
  stdio.write(greeting);

  const timer = setTimeout(() => fail("its supervisor did not answer"), HANDSHAKE_TIMEOUT_MS);
  const [version] = await once(connection, "version").finally(() => clearTimeout(timer));
  if (version === CHANNEL_VERSION) return connection;
  connection.destroy();
  throw errors.sandboxFailed("it was started by an incompatible version of Shellyard. Create a new container.");
}
