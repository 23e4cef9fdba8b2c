import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { parseRules, parseTarget } from "../protocol/domains.js";
import { ApiError } from "../protocol/errors.js";
import { parsePreviewHost } from "../protocol/previews.js";
import type { Settings } from "../settings/schema.js";

export type CheckHost = (headers: IncomingHttpHeaders) => void;

/**
 * Blocks DNS rebinding, in which a web page points its own name at this server. So `Host` must be an address, or a name
 * that the operator has listed.
 */
export function createHostChecker({ host, allowed_hosts, preview_domain }: Settings): CheckHost {
  const named = parseRules(allowed_hosts);
  const isNamed = (name: string) =>
    named.some((rule) => (rule.wildcard ? name.endsWith(`.${rule.host}`) : name === rule.host));
  const refuse = (header: string, value: string) =>
    new ApiError(
      403,
      "host_not_allowed",
      `The ${header} '${value.slice(0, 300)}' is not allowed. The operator can add its name to the setting allowed_hosts.`,
    );

  return ({ host: given = "", origin }) => {
    const name = parseTarget(given, 80)?.host ?? "";
    if (!isIP(name) && name !== "localhost" && name !== host && !isNamed(name)) throw refuse("Host", given);
    if (origin === undefined) return;
    const from = /^https?:\/\/(.+)$/.exec(origin)?.[1] ?? "";
    // A wildcard in `allowed_hosts` may cover previews, whose pages a sandbox wrote.
    if (parsePreviewHost(from, preview_domain))
      throw new ApiError(403, "host_not_allowed", "A page in a preview cannot use the API.");
    if (from !== given && !isNamed(parseTarget(from, 80)?.host ?? "")) throw refuse("Origin", origin);
  };
}
