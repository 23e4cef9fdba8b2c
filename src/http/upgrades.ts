import type { IncomingMessage, Server } from "node:http";
import type { Duplex } from "node:stream";
import { errors } from "../protocol/errors.js";
import type { CheckHost } from "./hosts.js";
import type { ReportError } from "./report-error.js";
import type { VirtualHosts } from "./virtual-hosts.js";

/** A route whose request becomes a connection of another protocol. */
export interface Upgrade {
  path: RegExp;
  /** `params` are the groups of `path`. It may reject only before it has written to the socket. */
  handle(request: IncomingMessage, socket: Duplex, head: Buffer, params: string[]): Promise<void>;
  /** Called when the server stops. */
  close?(): void;
}

export function serveUpgrades(
  server: Server,
  upgrades: Upgrade[],
  { checkHost, previewHosts, report }: { checkHost: CheckHost; previewHosts: VirtualHosts; report: ReportError },
): void {
  server.on("upgrade", async (request, socket, head) => {
    if (!/^(websocket|tcp)$/i.test(request.headers.upgrade ?? "")) return declineUpgrade(server, request, socket, head);
    socket.on("error", () => {});
    try {
      if (previewHosts.serves(request.headers.host)) return await previewHosts.upgrade(request, socket, head);
      checkHost(request.headers);
      const path = request.url?.split("?")[0] ?? "";
      const upgrade = upgrades.find((candidate) => candidate.path.test(path));
      if (!upgrade) throw errors.unknownRoute("WebSocket", path);
      await upgrade.handle(request, socket, head, upgrade.path.exec(path)?.slice(1) ?? []);
    } catch (thrown) {
      const { status, body } = report(thrown);
      socket
        .resume()
        .end(
          `HTTP/1.1 ${status} Refused\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n${JSON.stringify({ error: body })}`,
        );
    }
  });
}

/**
 * Serves a request whose upgrade is not supported, such as to HTTP/2, as a plain request. Node has already released the
 * connection, so it is handed back without the header.
 */
function declineUpgrade(
  server: Server,
  { method, url, headersDistinct }: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  const lines = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    name === "upgrade" ? [] : values.map((value) => `${name}: ${value}\r\n`),
  );
  socket.unshift(Buffer.concat([Buffer.from(`${method} ${url} HTTP/1.1\r\n${lines.join("")}\r\n`, "latin1"), head]));
  server.emit("connection", socket);
}
