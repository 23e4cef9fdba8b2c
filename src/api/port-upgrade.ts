import type { Authenticate } from "../access/authenticate.js";
import type { Containers } from "../containers/containers.js";
import { connectToPort } from "../containers/network/ports.js";
import { joinUpgraded } from "../http/relaying.js";
import type { Upgrade } from "../http/upgrades.js";
import type { Peers } from "../peers/peers.js";
import { errors } from "../protocol/errors.js";
import { parse } from "../protocol/parse.js";
import { portParams } from "../protocol/service.js";

const PORT_PATH = /^\/v1\/containers\/([\w-]+)\/ports\/([^/]+)$/;

interface Deps {
  containers: Containers;
  peers: Peers;
  authenticate: Authenticate;
}

/** Turns a request into a connection to a container's port. */
export const portUpgrade = ({ containers, peers, authenticate }: Deps): Upgrade => ({
  path: PORT_PATH,
  async handle({ method, headers }, socket, head, [containerId = "", port]) {
    const caller = await authenticate(headers);
    if (method !== "GET" || headers.upgrade?.toLowerCase() !== "tcp")
      throw errors.invalid(null, "A port carries plain bytes. Send GET with 'Upgrade: tcp'.");

    const address = { tenant: caller.tenant, containerId, ...parse(portParams, { port }) };
    const tunnel = await connectToPort(() => containers.open(caller, containerId), peers, address);
    joinUpgraded(socket, head, { connection: "Upgrade", upgrade: "tcp" }, tunnel);
  },
});
