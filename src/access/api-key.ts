import { randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errors } from "../protocol/errors.js";
import { sha256 } from "../protocol/seal.js";
import type { Settings } from "../settings/schema.js";

export interface ApiKey {
  value: string;
  source: "setting" | "file" | "new";
}

/** Who is asking. Every stored object belongs to a tenant. */
export interface Caller {
  tenant: string;
}

export const keyFile = (dataDir: string): string => join(dataDir, "api-key");

/** The key that was set, or else the data folder's, which is made on first start. */
export function provideApiKey({ api_key, data_dir }: Settings): ApiKey {
  if (api_key) return { value: api_key, source: "setting" };
  const file = keyFile(data_dir);
  const saved = existsSync(file) && readFileSync(file, "utf8").trim();
  if (saved) return { value: saved, source: "file" };

  const value = `sk-shellyard-${randomBytes(24).toString("hex")}`;
  writeFileSync(`${file}.new`, `${value}\n`, { mode: 0o600 });
  renameSync(`${file}.new`, file);
  return { value, source: "new" };
}

export type Authenticate = (authorization: string | undefined) => Caller;

export function authenticator(key: ApiKey): Authenticate {
  const expected = Buffer.from(sha256(key.value));
  return (authorization) => {
    const given = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1] ?? "";
    if (!timingSafeEqual(Buffer.from(sha256(given)), expected)) throw errors.badKey();
    return { tenant: "default" };
  };
}
