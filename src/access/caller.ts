import type { Settings } from "../settings/schema.js";

export const ROLES = ["user", "approver", "monitor"] as const;
export type Role = (typeof ROLES)[number];

/** Who is asking. Every stored object belongs to a tenant. */
export interface Caller {
  tenant: string;
  keyId: string;
  keyName: string;
  role: Role;
  /** The server's settings, overridden by any that the key has. */
  settings: Settings;
  /** Set if the caller wants to approve even the commands that the policy allows. */
  approvesEverything?: boolean;
}

export const OWNER_TENANT = "default";

/** The holder of the server's own key, and the user of an embedded Shellyard. */
export const owner = (settings: Settings): Caller => ({
  tenant: OWNER_TENANT,
  keyId: "owner",
  keyName: "owner",
  role: "approver",
  settings,
});
