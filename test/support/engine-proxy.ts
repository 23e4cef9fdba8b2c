import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { folderWith } from "./folder.js";

/** A way to the real engine that a test can cut, without disturbing the engine's other users. */
export async function engineProxy() {
  const path = join(folderWith(), "docker.sock");
  const sockets = new Set();
  const server = createServer((client) => {
    const engine = connect(process.env.DOCKER_HOST.replace("unix://", ""));
    for (const [from, to] of [
      [client, engine],
      [engine, client],
    ]) {
      sockets.add(from.on("error", () => {}).on("close", () => to.end()));
      from.pipe(to);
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
  return { host: `unix://${path}`, cut, down, up };
}
