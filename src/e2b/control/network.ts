import * as z from "zod";
import { resolveNetwork } from "../../containers/network/network-config.js";
import type { NetworkPolicy } from "../../protocol/containers.js";
import { ALL_DOMAINS, parseRule } from "../../protocol/domains.js";
import { type Warning, warnings } from "../../protocol/warnings.js";
import type { Settings } from "../../settings/schema.js";
import { e2bWarnings } from "../warnings.js";
import { leftOut } from "./left-out.js";

export const ALL_TRAFFIC = "0.0.0.0/0";

/** The codes of the warnings that a change of the network makes out of date. */
export const NETWORK_WARNINGS = ["no_internet", "hosts_left_out", "deny_list_widened", "field_ignored"];

const hosts = z.array(z.string().max(1024)).max(1000).nullish();

export const networkRequest = z.object({
  allow_internet_access: z.boolean().nullish(),
  allowOut: hosts,
  denyOut: hosts,
  allowPublicTraffic: z.boolean().nullish(),
  maskRequestHost: z.unknown().optional(),
  httpsPorts: z.unknown().optional(),
  egressProxy: z.unknown().optional(),
  rules: z.record(z.string(), z.unknown()).nullish(),
});
export type NetworkRequest = z.infer<typeof networkRequest>;

/** Gives as much of what is asked as the operator allows, and never more than is asked. */
export function toNetworkPolicy(
  asked: NetworkRequest,
  settings: Settings,
): { policy: NetworkPolicy; warnings: Warning[] } {
  if (asked.egressProxy) throw leftOut("proxy for one sandbox");
  if (Object.keys(asked.rules ?? {}).length > 0) throw leftOut("secrets");

  const [allowOut, denyOut] = [asked.allowOut ?? [], asked.denyOut ?? []];
  const isDenied = asked.allow_internet_access === false || denyOut.length > 0;
  const wantsInternet = allowOut.includes(ALL_TRAFFIC) || !isDenied;
  const named = allowOut.filter((host) => host !== ALL_TRAFFIC).map((host) => host.replace(/\/32$/, ""));
  const refused = named.filter((host) => !parseRule(host) || !isPermitted(host, settings));
  const hasInternet = wantsInternet && isPermitted(ALL_DOMAINS, settings);

  const allowed_domains = [
    ...named.filter((host) => !refused.includes(host)),
    ...(wantsInternet ? settings.default_domains : []),
    ...(hasInternet ? [ALL_DOMAINS] : []),
  ];
  const ignored = (["maskRequestHost", "httpsPorts"] as const).filter((field) => asked[field]);
  return {
    policy: allowed_domains.length > 0 ? { type: "allowlist", allowed_domains } : { type: "disabled" },
    warnings: [
      ...(wantsInternet && !hasInternet ? [e2bWarnings.noInternet()] : []),
      ...(refused.length > 0 ? [e2bWarnings.hostsLeftOut(refused)] : []),
      ...(!wantsInternet && denyOut.length > 0 && !denyOut.includes(ALL_TRAFFIC)
        ? [e2bWarnings.denyListWidened()]
        : []),
      ...ignored.map((field) =>
        warnings.fieldIgnored(`network.${field}`, "A preview passes requests on as they are, in plain HTTP"),
      ),
    ],
  };
}

function isPermitted(domain: string, settings: Settings): boolean {
  try {
    return Boolean(resolveNetwork({ type: "allowlist", allowed_domains: [domain] }, settings));
  } catch {
    return false;
  }
}
