import { findOwnerKey } from "../../access/owner-key.js";
import type { Settings } from "../../settings/schema.js";

/** A shorter key could be part of an innocent value. */
const MIN_KEY_LENGTH = 16;

/** The user's variables, without Shellyard's own and without any that holds a key of these settings. */
export function hostEnvironment(env: NodeJS.ProcessEnv, ...all: Settings[]): Record<string, string> {
  const keys = all.flatMap((settings) => [
    findOwnerKey(settings)?.value,
    settings.upstream_key,
    ...settings.upstreams.flatMap(({ key, key_env }) => [key, key_env && env[key_env]?.trim()]),
  ]);
  const holdsKey = (value: string) =>
    value.includes("sk-shellyard-") ||
    keys.some((key) => key && (key.length < MIN_KEY_LENGTH ? value.trim() === key : value.includes(key)));
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      value === undefined || name.startsWith("SHELLYARD_") || holdsKey(value) ? [] : [[name, value]],
    ),
  );
}
