import type { IncomingMessage, Server } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import type { Authenticate } from "../access/authenticate.js";
import { PORT_PATH, upgradeToPort } from "../api/port-upgrade.js";
import { SocketConnection } from "../api/websocket/socket-connection.js";
import { SocketRelay } from "../api/websocket/socket-relay.js";
import type { Containers } from "../containers/containers.js";
import { misdirected } from "../peers/peers.js";
import type { Peer } from "../peers/servers.js";
import { errors, toApiError } from "../protocol/errors.js";
import type { Responses } from "../responses/responses.js";
import type { CheckHost } from "./hosts.js";

export interface WebSocketOptions {
  responses: Responses;
  containers: Containers;
  authenticate: Authenticate;
  checkHost: CheckHost;
  maxBodySize: number;
}

const SERVICE_RESTART = 1012;

/** Serves the Responses API's WebSocket mode, and containers' ports. Returns the function that closes the WebSockets. */
export function serveWebSockets(
  server: Server,
  { responses, containers, authenticate, checkHost, maxBodySize }: WebSocketOptions,
): () => void {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: maxBodySize });

  server.on("upgrade", async (request, socket, head) => {
    if (!/^(websocket|tcp)$/i.test(request.headers.upgrade ?? "")) return declineUpgrade(server, request, socket, head);
    socket.on("error", () => {});
    try {
      checkHost(request.headers);
      const path = request.url?.split("?")[0] ?? "";
      if (PORT_PATH.test(path)) return await upgradeToPort({ containers, authenticate }, request, socket, head);
      if (path !== "/v1/responses") throw errors.unknownRoute("WebSocket", path);
      await authenticate(request.headers);
      const { authorization = "" } = request.headers;
      const { peers } = containers;
      const isRelayed = peers.readToken(request.headers) !== undefined;
      const client = {
        identify: () =>
          authenticate(isRelayed ? { authorization, ...peers.tokenHeader({ id: peers.ownId }) } : { authorization }),
        openRelay: async (peer: Peer) =>
          isRelayed ? Promise.reject(misdirected()) : SocketRelay.open(peers, peer, authorization),
      };
      sockets.handleUpgrade(
        request,
        socket,
        head,
        (webSocket) => new SocketConnection(webSocket, client, responses, peers),
      );
    } catch (thrown) {
      const { status, body } = toApiError(thrown);
      socket
        .resume()
        .end(
          `HTTP/1.1 ${status} Refused\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n${JSON.stringify({ error: body })}`,
        );
    }
  });

  return () => {
    for (const webSocket of sockets.clients) {
      webSocket.close(SERVICE_RESTART);
      webSocket.terminate();
    }
  };
}

/** Some clients offer HTTP/2 with every request. Node has let go of such a connection, so it is handed in again without the offer. */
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
