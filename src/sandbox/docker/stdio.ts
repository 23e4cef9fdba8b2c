import { Duplex } from "node:stream";
import type { Container } from "dockerode";
import { FrameDecoder, FrameKind } from "../../channel/frames.js";
import { errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { ChannelLost } from "../channel-errors.js";
import { SandboxGone } from "../runtime.js";
import { RELAY_COMMAND } from "../supervisor-setup.js";
import { ignoring, statusOf } from "./engine.js";

/** The two ways to a supervisor's channel. Each starts a container that is stopped, and resolves with the engine's stream. */

/** Attaching first means that no output of the start is missed. */
export async function attachToStdio(container: Container): Promise<Duplex> {
  const attach = () => container.attach({ hijack: true, stream: true, stdin: true, stdout: true, stderr: true });
  const socket = (await attach().catch(async (error) => {
    if (statusOf(error) !== 409) throw error;
    if ((await container.inspect()).State.Paused) throw errors.containerPaused(container.id);
    // It may have been unpaused just now.
    return attach();
  })) as Duplex;
  await start(container).catch((error) => {
    socket.destroy();
    throw error;
  });
  return socket;
}

/** Runs a relay to the supervisor's socket, unless the container was made to be attached to. */
export async function attachOrRelay(container: Container): Promise<Duplex> {
  const { Config, State } = await container.inspect();
  if (State.Paused) throw errors.containerPaused(container.id);
  if (State.Status === "removing") throw new SandboxGone();
  if (Config.OpenStdin) return attachToStdio(container);
  if (!State.Running) await start(container);
  try {
    const streams = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
    const exec = await container.exec({ Cmd: RELAY_COMMAND, User: "0:0", ...streams });
    return await exec.start({ hijack: true, stdin: true });
  } catch (error) {
    // The container may have stopped just now, and the next attempt starts it again.
    throw statusOf(error) ? new ChannelLost(`an exec in it failed: ${messageOf(error).trim()}`) : error;
  }
}

async function start(container: Container): Promise<void> {
  await container.start().catch((error) => {
    // A container that is being removed cannot be started.
    if (statusOf(error) === 409) throw new SandboxGone();
    ignoring(304)(error);
  });
}

/** A container's stdin and stdout, out of the engine's framed stream. Dockerode's own splitter has no back-pressure. */
export function unframe(socket: Duplex, onStderr: (text: string) => void): Duplex {
  const frames = new FrameDecoder();
  const stdio = new Duplex({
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
