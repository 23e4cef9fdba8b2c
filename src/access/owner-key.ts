import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../settings/schema.js";
import { writeOnce } from "../store/data-dir/write-once.js";

export interface OwnerKey {
  value: string;
  source: "setting" | "file" | "new";
}

export const keyFile = (dataDir: string): string => join(dataDir, "api-key");

export const newKeyValue = (): string => `sk-shellyard-${randomBytes(24).toString("hex")}`;

/** The key that was set, or else the data folder's. */
export function findOwnerKey({ api_key, data_dir }: Settings): OwnerKey | undefined {
  if (api_key) return { value: api_key, source: "setting" };
  const value = existsSync(keyFile(data_dir)) && readFileSync(keyFile(data_dir), "utf8").trim();
  return value ? { value, source: "file" } : undefined;
}

export async function makeOwnerKey({ data_dir }: Settings): Promise<OwnerKey> {
  const made = newKeyValue();
  const value = await writeOnce(keyFile(data_dir), `${made}\n`);
  return { value, source: value === made ? "new" : "file" };
}
