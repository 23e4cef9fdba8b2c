import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { Duplex, PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { Channel } from "../../src/sandbox/channel.js";
import { ChannelLost } from "../../src/sandbox/channel-errors.js";
import { folderWith } from "../support/folder.js";

/** Begins a handshake, in which the test plays a sandbox that has taken over its supervisor. */
async function greet() {
  const [path, stdin, stdout] = [join(folderWith(), "socket"), new PassThrough(), new PassThrough()];
  const listener = createServer().listen(path);
  const stdio = Duplex.from({ readable: stdout, writable: stdin });
  const opening = Channel.open({ stdio, direct: { listener, onAnswer() {} } }, "id");
  const [greeting] = await once(stdin, "data");
  const call = (after = "") => {
    const socket = connect(path).on("error", () => {});
    socket.write(`${greeting}   1${after}`);
    return socket.resume();
  };
  return { opening, call, stdio };
}

test("a caller that says more than its answer is dropped, and the next is heard", async () => {
  const { opening, call } = await greet();
  await once(call("and more"), "close");
  call();
  expect((await opening).isOpen).toBe(true);
  (await opening).close();
});

const frame = (type, stream, payload) => {
  const header = Buffer.of(0, 0, 0, type, 0, 0, 0, 0, stream);
  header.writeUIntBE(payload.length, 0, 3);
  return Buffer.concat([header, payload]);
};
const [DATA, SETTINGS, PING] = [0, 4, 6];

test.for([
  ["garbage", Buffer.from("garbage")],
  ["pings whose answers it does not read", frame(PING, 0, Buffer.alloc(8))],
  ["data that nobody asked for", frame(DATA, 99, Buffer.alloc(9999))],
])("a flood of %s on the direct socket ends the channel and its stdio", async ([, piece]) => {
  const { opening, call, stdio } = await greet();
  const socket = call().pause();
  const request = (await opening).request({ method: "GET", path: "/status" });
  socket.write(frame(SETTINGS, 0, Buffer.alloc(0)));
  socket.write(Buffer.alloc(piece.length * Math.ceil(8e6 / piece.length), piece));
  await expect(request).rejects.toBeInstanceOf(ChannelLost);
  await expect.poll(() => stdio.destroyed).toBe(true);
  socket.destroy();
});
