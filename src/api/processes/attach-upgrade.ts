import type { IncomingHttpHeaders } from "node:http";
import { WebSocketServer } from "ws";
import type { Authenticate } from "../../access/authenticate.js";
import type { Keys } from "../../access/keys.js";
import { Processes } from "../../commands/processes/processes.js";
import type { Containers } from "../../containers/containers.js";
import { forwardUpgrade } from "../../http/forward-to-peer.js";
import type { ReportError } from "../../http/report-error.js";
import type { Upgrade } from "../../http/upgrades.js";
import type { Peers } from "../../peers/peers.js";
import { ATTACH_PROTOCOL, KEY_PROTOCOL_PREFIX } from "../../protocol/attachment.js";
import { errors } from "../../protocol/errors.js";
import { parse } from "../../protocol/parse.js";
import { attachQuery, MAX_INPUT_BYTES } from "../../protocol/processes.js";
import type { TurnLog } from "../../turn-log/writer.js";
import { AttachedSocket } from "./attached-socket.js";

interface Deps {
  containers: Containers;
  peers: Peers;
  keys: Keys;
  turnLog: TurnLog;
  authenticate: Authenticate;
  report: ReportError;
}

/** Joins a WebSocket to a process, on the server that owns its container. */
export function attachUpgrade({ containers, peers, keys, turnLog, authenticate, report }: Deps): Upgrade {
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_INPUT_BYTES,
    // A browser gives up unless one of its offers is accepted, also if that is only its key.
    handleProtocols: (offered) => (offered.has(ATTACH_PROTOCOL) ? ATTACH_PROTOCOL : ([...offered][0] ?? false)),
  });
  return {
    path: /^\/v1\/containers\/([\w-]+)\/processes\/([\w-]+)\/attach$/,

    async handle(request, socket, head, [containerId = "", id = ""]) {
      const caller = await authenticate(withKeyOfProtocol(request.headers));
      const query = parse(attachQuery, Object.fromEntries(new URL(request.url ?? "", "http://host").searchParams));

      async function attachHere(): Promise<void> {
        const leaving = new AbortController();
        const container = await containers.open(caller, containerId);
        const processes = new Processes(turnLog, { caller, container, signal: leaving.signal });
        await processes.retrieve(id);
        sockets.handleUpgrade(request, socket, head, (webSocket) => {
          const release = container.hold();
          webSocket.on("close", () => {
            leaving.abort(errors.cancelled());
            release();
          });
          const isRevoked = async () => !(await keys.callerBy("id", caller.keyId));
          new AttachedSocket(webSocket, { processes, id, query, isRevoked, report });
        });
      }
      await peers.runAtOwner(attachHere, (peer) => forwardUpgrade(peers, peer, request, socket, head));
    },

    close() {
      for (const webSocket of sockets.clients) webSocket.terminate();
    },
  };
}

/** A browser cannot set a WebSocket's headers, and a URL ends up in logs. So it offers its key as a subprotocol. */
function withKeyOfProtocol(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const offers = headers["sec-websocket-protocol"]?.split(",").map((offer) => offer.trim());
  const encoded = offers?.find((offer) => offer.startsWith(KEY_PROTOCOL_PREFIX))?.slice(KEY_PROTOCOL_PREFIX.length);
  return encoded ? { ...headers, authorization: `Bearer ${Buffer.from(encoded, "base64url")}` } : headers;
}
