import { createHmac } from "node:crypto";
import { sha256 } from "../util/hash.js";
import type { Caller } from "./caller.js";
import type { Keys } from "./keys.js";

/** A token is for running things in a container, or for reaching its ports and managing E2B's code contexts. */
export type TokenUse = "commands" | "ports";

/** Tokens that stand for one key in one container. They are derived and not stored, and end when that key is revoked. */
export class ContainerTokens {
  constructor(
    private readonly secret: string,
    private readonly keys: Keys,
  ) {}

  issue(use: TokenUse, containerId: string, keyId: string): string {
    const signature = createHmac("sha256", `container:${this.secret}`).update(`${use}:${containerId}:${keyId}`);
    return `${keyId}.${signature.digest("base64url")}`;
  }

  async check(use: TokenUse, containerId: string, token: string): Promise<Caller | undefined> {
    const [keyId = ""] = token.split(".");
    // Only hashes are compared, so the time that it takes says nothing of a token.
    return sha256(token) === sha256(this.issue(use, containerId, keyId)) ? this.keys.callerBy("id", keyId) : undefined;
  }
}
