import { errors } from "../protocol/errors.js";
import { sha256 } from "../protocol/seal.js";
import type { Caller } from "../settings/caller.js";
import type { Keys } from "./keys.js";
import { RateLimits } from "./rate-limits.js";

/** Finds who a request is from, and counts it against that key's rate limit. */
export type Authenticate = (authorization: string | undefined) => Promise<Caller>;

export function authenticator(ownerKey: string, owner: Caller, keys: Keys): Authenticate {
  const ownerHash = sha256(ownerKey);
  const rateLimits = new RateLimits();
  return async (authorization) => {
    // Only hashes are compared, so the time that it takes says nothing of a key.
    const hash = sha256(/^Bearer +(.+)$/i.exec(authorization ?? "")?.[1] ?? "");
    const caller = hash === ownerHash ? owner : await keys.callerBy("hash", hash);
    if (!caller) throw errors.badKey();
    rateLimits.count(caller.keyId, caller.settings.rate_limit);
    return caller;
  };
}
