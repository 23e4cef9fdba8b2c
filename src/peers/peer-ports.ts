import type { Socket } from "node:net";
import type { Peers } from "./peers.js";
import { requestUpgrade } from "./requests.js";
import type { Peer } from "./servers.js";

export interface PortAddress {
  tenant: string;
  containerId: string;
  port: number;
}

/** A connection to a port of a container that another server holds. */
export async function openPeerPort(
  peers: Peers,
  peer: Peer,
  { tenant, containerId, port }: PortAddress,
): Promise<Socket> {
  const headers = { connection: "Upgrade", upgrade: "tcp" };
  const path = `/v1/containers/${containerId}/ports/${port}`;
  return (await requestUpgrade(await peers.request(peer, "GET", path, headers, tenant))).socket;
}
