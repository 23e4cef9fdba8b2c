import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

/** Public by range, and still a cloud's own control plane. */
const PLATFORM_ADDRESSES = ["168.63.129.16"];

export const ownAddresses = (): string[] =>
  Object.values(networkInterfaces()).flatMap((entries = []) => entries.map(({ address }) => address));

/**
 * Returns why an address must not be dialled, or nothing for a public one. Only known public ranges pass, so an
 * unfamiliar form is refused.
 */
export function blockedReason(address: string, own: string[]): string | undefined {
  if (!ipaddr.isValid(address)) return "malformed";
  const parsed = ipaddr.parse(address);
  if (parsed.range() !== "unicast") return parsed.range();
  if (parsed.kind() === "ipv6" && !parsed.match(GLOBAL_IPV6)) return "reserved";
  if (PLATFORM_ADDRESSES.includes(parsed.toString())) return "metadata";
  return own.some((mine) => ipaddr.parse(mine).toString() === parsed.toString()) ? "this server's own" : undefined;
}
