import { createHash } from "node:crypto";
import type { Request } from "express";
import * as z from "zod";
import type { Authenticate } from "../access/authenticate.js";
import type { Caller } from "../access/caller.js";
import type { TokenUse } from "../access/container-tokens.js";
import type { RateLimits } from "../access/rate-limits.js";
import type { Peers } from "../peers/peers.js";
import { ApiError, hasErrorCode } from "../protocol/errors.js";
import { unixSeconds } from "../protocol/ids.js";
import { parse } from "../protocol/parse.js";
import { TRAFFIC_TOKEN_HEADER } from "../protocol/previews.js";
import { sha256 } from "../util/hash.js";
import type { E2bDeps } from "./deps.js";
import { toContainerId } from "./sandboxes.js";

/** Whom a request is from. The control plane takes an API key, and a sandbox's routes take a token that stands for one. */

export interface Authenticated {
  caller: Caller;
  containerId: string | undefined;
}

type Deps = E2bDeps & { authenticate: Authenticate; rateLimits: RateLimits; peers: Peers };

const TOKEN_HEADERS: Record<TokenUse, string> = { commands: "x-access-token", ports: TRAFFIC_TOKEN_HEADER };

const signedQuery = z.object({
  path: z.string().default(""),
  username: z.string().default(""),
  signature: z.string(),
  signature_expiration: z.coerce.number().int().optional(),
});

const refuse = (message: string) => new ApiError(401, "invalid_api_key", message);

export async function authenticateByKey({ authenticate }: Deps, request: Request): Promise<Authenticated> {
  const { sandboxID } = request.params;
  const caller = await authenticate({
    ...request.headers,
    authorization: `Bearer ${request.get("x-api-key") ?? ""}`,
  }).catch((error) => {
    throw hasErrorCode(error, "invalid_api_key") ? refuse("Set E2B_API_KEY to a key of this Shellyard server.") : error;
  });
  return { caller, containerId: sandboxID && toContainerId(sandboxID) };
}

export async function authenticateByToken(deps: Deps, request: Request, use: TokenUse): Promise<Authenticated> {
  const containerId = toContainerId(request.get("e2b-sandbox-id"));
  const check = (each: TokenUse) => deps.tokens.check(each, containerId, request.get(TOKEN_HEADERS[each]) ?? "");
  const caller = (await check("commands")) ?? (use === "ports" ? await check(use) : undefined);
  if (!caller)
    throw refuse("The sandbox's token is wrong, or its key was revoked. Get the sandbox with Sandbox.connect.");
  // A request that a peer has forwarded was counted by that peer.
  if (!deps.peers.readToken(request.headers)) await deps.rateLimits.count(caller.keyId, caller.settings.rate_limit);
  return { caller, containerId };
}

/** A signed URL names no sandbox, so it is checked against the token of each one that runs on this server. */
export async function authenticateBySignature(
  { containers, tokens, rateLimits }: Deps,
  request: Request,
): Promise<Authenticated> {
  const { path, username, signature, signature_expiration: expiry } = parse(signedQuery, request.query);
  if (expiry !== undefined && expiry < unixSeconds()) throw refuse("signature is already expired");
  const operation = request.method === "POST" ? "write" : "read";
  const given = sha256(signature);

  for (const { id, config } of containers.running) {
    for (const keyId of config.e2b?.keyIds ?? []) {
      const token = tokens.issue("commands", id, keyId);
      const signed = [path, operation, username, token, ...(expiry === undefined ? [] : [expiry])].join(":");
      const expected = `v1_${createHash("sha256").update(signed).digest("base64").replace(/=+$/, "")}`;
      const caller = sha256(expected) === given ? await tokens.check("commands", id, token) : undefined;
      if (!caller) continue;
      await rateLimits.count(caller.keyId, caller.settings.rate_limit);
      return { caller, containerId: id };
    }
  }
  throw refuse("The signature is not that of a running sandbox. Make a new URL.");
}
