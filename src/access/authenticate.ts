import type { IncomingHttpHeaders } from "node:http";
import type { Peers } from "../peers/peers.js";
import { ApiError, errors } from "../protocol/errors.js";
import { sha256 } from "../util/hash.js";
import type { Caller } from "./caller.js";
import type { Keys } from "./keys.js";
import type { RateLimits } from "./rate-limits.js";

/** Finds who a request is from, and counts it against that key's rate limit. */
export type Authenticate = (headers: IncomingHttpHeaders, options?: { admitsMonitor: boolean }) => Promise<Caller>;

interface Checks {
  keys: Keys;
  peers: Peers;
  rateLimits: RateLimits;
}

export function createAuthenticator(
  ownerKey: string,
  owner: Caller,
  { keys, peers, rateLimits }: Checks,
): Authenticate {
  const ownerHash = sha256(ownerKey);
  return async (headers, options) => {
    const token = peers.readToken(headers);
    if (token?.tenant) return { ...owner, tenant: token.tenant, role: "user" };
    // Only hashes are compared, so the time that it takes says nothing of a key.
    const hash = sha256(/^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "");
    const caller = hash === ownerHash ? owner : await keys.callerBy("hash", hash);
    if (!caller) throw errors.badKey();
    if (caller.role === "monitor" && !options?.admitsMonitor)
      throw new ApiError(403, "forbidden", "A key with the role monitor can only read /metrics.");
    // A request that a peer has forwarded was counted by that peer.
    if (!token) await rateLimits.count(caller.keyId, caller.settings.rate_limit);
    return caller;
  };
}
