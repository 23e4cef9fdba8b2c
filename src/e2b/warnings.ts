import type { Warning } from "../protocol/warnings.js";

/** E2B's SDKs show no warnings. These are in the server's log, in a header, and on the container. */
export const e2bWarnings = {
  noInternet: (): Warning => ({
    code: "no_internet",
    message:
      "E2B's sandboxes have the internet by default, and this one does not. Name its domains in network.allowOut, or have the operator turn on allow_all_domains.",
  }),
  hostsLeftOut: (hosts: string[]): Warning => ({
    code: "hosts_left_out",
    message: `The sandbox cannot reach ${hosts.slice(0, 10).join(", ")}. network.allowOut takes domains and single addresses, within the setting allowed_domains.`,
  }),
  denyListWidened: (): Warning => ({
    code: "deny_list_widened",
    message:
      "Shellyard cannot deny single hosts, so network.denyOut denies all but those in network.allowOut. List the hosts that are needed there.",
  }),
  memoryNotKept: (): Warning => ({
    code: "memory_not_kept",
    message: "A pause keeps the sandbox's files, and ends its processes. Start them again after connect().",
  }),
  portsNotPublic: (): Warning => ({
    code: "ports_not_public",
    message:
      "The sandbox's ports need its trafficAccessToken, in the header e2b-traffic-access-token. The operator can lift that with e2b_public_ports.",
  }),
};
