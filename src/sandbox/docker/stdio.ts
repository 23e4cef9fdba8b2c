import { Duplex } from "node:stream";
import type { Container } from "dockerode";
import { FrameDecoder, FrameKind } from "../../channel/frames.js";
import { messageOf } from "../../util/errors.js";
import { ChannelLost } from "../channel-errors.js";
import { SandboxGone } from "../runtime.js";
import { RELAY_COMMAND } from "../supervisor-setup.js";
import { ignoring, statusOf } from "./engine.js";

/** The two ways to a supervisor's stdio. Each starts a container that is stopped. */

export interface StdioOptions {
  onStderr(text: string): void;
  /** The connection does not keep the process alive. */
  unref?: boolean | undefined;
  /** How much output is read ahead of its reader. */
  bufferBytes?: number | undefined;
}

/** Attaching first means that no output of the start is missed. */
export async function attachAndStart(container: Container, options: StdioOptions, stdin = true): Promise<Duplex> {
  const socket = (await container.attach({ hijack: true, stream: true, stdin, stdout: true, stderr: true })) as Duplex;
  const stdio = unframe(socket, options);
  try {
    await container.start().catch(ignoring(304));
    return stdio;
  } catch (error) {
    stdio.destroy();
    // A container that is being removed cannot be started.
    throw statusOf(error) === 409 ? new SandboxGone() : error;
  }
}

/** For a container with no stdin, whose supervisor listens on a socket. */
export async function relayToSocket(container: Container, isRunning: boolean, options: StdioOptions): Promise<Duplex> {
  // This attachment only captures stderr, in case the supervisor fails to start.
  const output = isRunning ? undefined : (await attachAndStart(container, options, false)).resume();
  try {
    const streams = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
    const exec = await container.exec({ Cmd: RELAY_COMMAND, User: "0:0", ...streams });
    return unframe(await exec.start({ hijack: true, stdin: true }), options).on("close", () => output?.destroy());
  } catch (error) {
    output?.destroy();
    // The container may have stopped just now, and the next attempt starts it again.
    throw statusOf(error) ? new ChannelLost(`an exec in it failed: ${messageOf(error).trim()}`) : error;
  }
}

/** For `.catch`: Podman answers 500 while a container is being cleaned up, which the next attempt outlasts. */
export function retryIfChanging(error: unknown): never {
  const isChanging = statusOf(error) === 500 && messageOf(error).includes("state improper");
  throw isChanging ? new ChannelLost(messageOf(error).trim()) : error;
}

/** A container's stdin and stdout, out of the engine's framed stream. Dockerode's own splitter has no back-pressure. */
function unframe(socket: Duplex & { unref?(): void }, { onStderr, unref, bufferBytes }: StdioOptions): Duplex {
  if (unref) socket.unref?.();
  const frames = new FrameDecoder();
  const stdio = new Duplex({
    readableHighWaterMark: bufferBytes,
    read: () => socket.resume(),
    write: (chunk, _, done) => socket.write(chunk, done),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  socket.on("data", (chunk: Buffer) => {
    for (const [kind, piece] of frames.decode(chunk)) {
      if (kind !== FrameKind.stdout) onStderr(piece.toString());
      else if (!stdio.push(piece)) socket.pause();
    }
  });
  for (const event of ["end", "error", "close"]) socket.on(event, () => stdio.push(null));
  return stdio.on("error", () => {});
}
