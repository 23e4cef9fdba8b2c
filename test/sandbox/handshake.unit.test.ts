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

test("garbage on the direct socket ends the channel and its stdio", async () => {
  const { opening, call, stdio } = await greet();
  const socket = call();
  const request = (await opening).request({ method: "GET", path: "/status" });
  socket.write(Buffer.alloc(1 << 20, "garbage"));
  await expect(request).rejects.toBeInstanceOf(ChannelLost);
  await expect.poll(() => stdio.destroyed).toBe(true);
});
