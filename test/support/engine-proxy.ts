import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { Transform } from "node:stream";
import { onTestFinished } from "vitest";
import { folderWith } from "./folder.js";

/** A way to the real engine that a test can cut, without disturbing the engine's other users. */
export async function engineProxy() {
  const path = join(folderWith(), "docker.sock");
  const sockets = new Set();
  let held: { pattern: RegExp; released: Promise<unknown> } | undefined;
  let change = (text) => text;
  let answered = 0;
  const gate = () =>
    new Transform({
      async transform(chunk, _, done) {
        if (held?.pattern.test(chunk.toString("latin1", 0, 200))) await held.released;
        done(null, Buffer.from(change(chunk.toString("latin1")), "latin1"));
      },
    });
  /** Keeps back the requests whose first line matches, until the returned function is called. */
  const hold = (pattern) => {
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    held = { pattern, released };
    return release;
  };
  const server = createServer((client) => {
    const engine = connect(process.env.DOCKER_HOST.replace("unix://", ""));
    engine.on("data", (chunk) => {
      answered += chunk.length;
    });
    for (const [from, to] of [
      [client, engine],
      [engine, client],
    ]) {
      sockets.add(from.on("error", () => {}).on("close", () => to.end()));
      (from === client ? from.pipe(gate()) : from).pipe(to);
    }
  });
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  const up = () => once(server.listen(path), "listening");
  const down = () => {
    server.close();
    cut();
  };
  await up();
  onTestFinished(down);
  /** Changes what is sent to the engine, which must keep its length. */
  const rewrite = (how) => {
    change = how;
  };
  return { host: `unix://${path}`, cut, down, up, hold, rewrite, bytesAnswered: () => answered };
}
