import { SettingsError } from "../settings/load.js";
import { type Settings, settingsSchema } from "../settings/schema.js";

export const ROLES = ["user", "approver", "monitor"] as const;
export type Role = (typeof ROLES)[number];

/** Who is asking. Every stored object belongs to a tenant. */
export interface Caller {
  tenant: string;
  keyId: string;
  keyName: string;
  role: Role;
  /** The server's, with the key's own on top. */
  settings: Settings;
  /** Asks to approve even the commands that the policy allows. */
  approvesEverything?: boolean;
}

/** What a key can have its own value of. */
export const KEY_SETTINGS = [
  "approval",
  "image",
  "allowed_images",
  "allowed_domains",
  "default_domains",
  "root",
  "shell_mode",
  "memory",
  "cpus",
  "idle_minutes",
  "command_timeout_ms",
  "output_length",
  "max_memory",
  "max_cpus",
  "max_idle_minutes",
  "max_command_timeout_ms",
  "max_steps",
  "quota_containers",
  "quota_memory",
  "rate_limit",
] as const satisfies (keyof Settings)[];

export function parseKeySettings(given: Record<string, string>): Partial<Settings> {
  return Object.fromEntries(
    Object.entries(given).map(([name, value]) => {
      const key = KEY_SETTINGS.find((candidate) => candidate === name);
      if (!key) throw new SettingsError(`'${name}' cannot be set for a key. These can: ${KEY_SETTINGS.join(", ")}.`);
      const parsed = settingsSchema.shape[key].safeParse(value);
      if (!parsed.success) throw new SettingsError(`${name}: ${parsed.error.issues[0]?.message}.`);
      return [key, parsed.data];
    }),
  );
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
