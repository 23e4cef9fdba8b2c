import { networkInterfaces } from "node:os";
import { isEverywhere, toUrl } from "../protocol/addresses.js";

/** Where other servers are told to find this one, unless the operator says. In a pod, that is the pod's address. */
export function defaultAdvertiseUrl(host: string, port: number): string {
  if (!isEverywhere(host)) return toUrl(host, port);
  const addresses = Object.values(networkInterfaces()).flatMap((all) => all ?? []);
  const outward = addresses.filter(({ internal, scopeid }) => !internal && !scopeid);
  return toUrl((outward.find(({ family }) => family === "IPv4") ?? outward[0])?.address ?? "127.0.0.1", port);
}
