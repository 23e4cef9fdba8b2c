import type { Server } from "node:http";
import { WebSocketServer } from "ws";
import type { Authenticate } from "../access/authenticate.js";
import { errors, toApiError } from "../protocol/errors.js";
import type { Responses } from "../responses/responses.js";
import type { CheckHost } from "./hosts.js";
import { SocketConnection } from "./socket-connection.js";

export interface WebSocketOptions {
  responses: Responses;
  authenticate: Authenticate;
  checkHost: CheckHost;
  maxBodySize: number;
}

const SERVICE_RESTART = 1012;

/** Serves the Responses API's WebSocket mode. Returns the function that closes its connections. */
export function serveWebSockets(
  server: Server,
  { responses, authenticate, checkHost, maxBodySize }: WebSocketOptions,
): () => void {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: maxBodySize });

  server.on("upgrade", async (request, socket, head) => {
    socket.on("error", () => {});
    try {
      checkHost(request.headers);
      const path = request.url?.split("?")[0] ?? "";
      if (path !== "/v1/responses") throw errors.unknownRoute("WebSocket", path);
      const identify = () => authenticate(request.headers.authorization);
      await identify();
      sockets.handleUpgrade(request, socket, head, (webSocket) => new SocketConnection(webSocket, identify, responses));
    } catch (thrown) {
      const { status, body } = toApiError(thrown);
      socket.end(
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
