import { SettingsError } from "./load.js";
import type { Settings } from "./schema.js";
import { settingsSchema } from "./schema.js";

/** The settings that can be overridden for a key. */
const KEY_SETTINGS = [
  "approval",
  "image",
  "allowed_images",
  "allowed_domains",
  "allow_all_domains",
  "default_domains",
  "root",
  "shell_mode",
  "memory",
  "cpus",
  "idle_minutes",
  "on_idle",
  "command_timeout_ms",
  "output_length",
  "max_memory",
  "max_cpus",
  "max_idle_minutes",
  "max_command_timeout_ms",
  "max_steps",
  "quota_containers",
  "quota_memory",
  "quota_storage",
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
