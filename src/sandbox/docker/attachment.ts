import { Duplex } from "node:stream";
import { FrameDecoder, FrameKind } from "../../channel/frames.js";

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
