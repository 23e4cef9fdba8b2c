import { WebSocketServer } from "ws";
import type { Authenticate } from "../../access/authenticate.js";
import { readSessionHeader, SESSION_HEADER } from "../../http/run-headers.js";
import type { Upgrade } from "../../http/upgrades.js";
import { misdirected } from "../../peers/peers.js";
import type { Peer } from "../../peers/servers.js";
import { watchIncomingMessages } from "./incoming-message.js";
import { RememberedResponses } from "./remembered-responses.js";
import { type ConnectionDeps, SocketConnection } from "./socket-connection.js";
import { SocketRelay } from "./socket-relay.js";

const SERVICE_RESTART = 1012;

interface Deps extends Omit<ConnectionDeps, "remembered"> {
  authenticate: Authenticate;
  maxBodySize: number;
}

/** The Responses API's WebSocket mode. */
export function responsesUpgrade(deps: Deps): Upgrade {
  const { peers, authenticate, maxBodySize } = deps;
  const remembered = new RememberedResponses(deps.memory.capacity);
  const sockets = new WebSocketServer({ noServer: true, maxPayload: maxBodySize });
  return {
    path: /^\/v1\/responses$/,

    async handle(request, socket, head) {
      await authenticate(request.headers);
      const { authorization = "" } = request.headers;
      const isRelayed = peers.readToken(request.headers) !== undefined;
      const session = readSessionHeader(request.headers);
      const client = {
        session,
        identify: () => authenticate({ authorization, ...(isRelayed && peers.tokenHeader({ id: peers.ownId })) }),
        openRelay: async (peer: Peer) =>
          isRelayed
            ? Promise.reject(misdirected())
            : SocketRelay.open(peers, peer, {
                authorization,
                ...(session.sessionKey && { [SESSION_HEADER]: String(request.headers[SESSION_HEADER]) }),
              }),
      };
      sockets.handleUpgrade(request, socket, head, (webSocket) => {
        watchIncomingMessages(socket, webSocket, deps);
        new SocketConnection(webSocket, client, { ...deps, remembered });
      });
    },

    close() {
      for (const webSocket of sockets.clients) {
        webSocket.close(SERVICE_RESTART);
        webSocket.terminate();
      }
    },
  };
}
