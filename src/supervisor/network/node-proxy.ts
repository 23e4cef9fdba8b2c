// Preloaded into Node programs in a sandbox that has a network policy. Node ignores the proxy variables, so this
// sends the connections of `http`, `https` and `fetch` through a tunnel.
import http from "node:http";
import https from "node:https";
import { isIP, isIPv6, type Socket } from "node:net";
import tls from "node:tls";
import { PROXY_PORT } from "../../channel/messages.js";

type Done = (error: Error | null, socket?: Socket) => void;
type Options = tls.ConnectionOptions & { socketPath?: string };
type Connect = (options: Options, done: Done) => Socket | undefined;

const isDirect = (host: string, port: number): boolean =>
  port === PROXY_PORT || !process.env.https_proxy || (process.env.no_proxy ?? "").split(",").includes(host);

function tunnel(host: string, port: number, secure: Options | undefined, done: Done): void {
  const path = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  http
    .request({ host: "127.0.0.1", port: PROXY_PORT, method: "CONNECT", path, agent: false })
    .on("error", done)
    .on("connect", ({ statusCode, statusMessage }, socket) => {
      if (statusCode === 200) return done(null, secure ? tls.connect({ ...secure, host, socket }) : socket);
      socket.destroy();
      done(new Error(`${statusCode} ${statusMessage}`));
    })
    .end();
}

for (const { Agent } of [http, https]) {
  const prototype = Agent.prototype as unknown as { createConnection: Connect };
  const direct = prototype.createConnection;
  prototype.createConnection = function (this: unknown, options, done) {
    const { host = "localhost", port, socketPath, socket } = options;
    if (socketPath || socket || typeof done !== "function" || isDirect(host, Number(port)))
      return direct.call(this, options, done);
    tunnel(host, Number(port), Agent === https.Agent ? options : undefined, done);
    return undefined;
  };
}

interface Origin {
  hostname: string;
  port: string;
  protocol: string;
}

function connectForFetch({ hostname, port, protocol }: Origin, done: Done): void {
  const isSecure = protocol === "https:";
  const [host, number] = [hostname.replace(/^\[|\]$/g, ""), Number(port) || (isSecure ? 443 : 80)];
  tunnel(host, number, isSecure ? { servername: isIP(host) ? undefined : host } : undefined, done);
}

const ownFetch = globalThis.fetch;
let dispatcher: unknown;

/** Node does not export the class of its dispatcher, but leaves an instance on the global object once `fetch` is loaded. */
function proxyDispatcher(): unknown {
  void new Headers();
  const key = Object.getOwnPropertySymbols(globalThis).findLast(({ description }) =>
    description?.startsWith("undici.globalDispatcher"),
  );
  const own = Reflect.get(globalThis, key ?? "");
  return own?.constructor.name === "Agent" ? new own.constructor({ connect: connectForFetch }) : own;
}

if (ownFetch) {
  globalThis.fetch = async (input, init) => {
    const { hostname, port } = new URL(typeof input === "object" && "url" in input ? input.url : input);
    if (isDirect(hostname.replace(/^\[|\]$/g, ""), Number(port))) return ownFetch(input, init);
    dispatcher ??= proxyDispatcher();
    return ownFetch(input, { dispatcher, ...init } as RequestInit);
  };
}
