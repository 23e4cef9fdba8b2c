import { sql } from "kysely";
import { formatSize } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { Settings } from "../settings/schema.js";
import { lock } from "./database/postgres.js";
import type { Database } from "./tables.js";

/** A tenant, and the most that its Files, Skills and snapshots may take together. */
export interface StorageOwner {
  tenant: string;
  settings: Pick<Settings, "quota_storage">;
}

/** Throws if `bytes` more would pass the quota. In the transaction that stores them, it holds for concurrent uploads too. */
export async function checkStorageQuota(
  db: Database,
  { tenant, settings }: StorageOwner,
  bytes: number,
): Promise<void> {
  const quota = settings.quota_storage;
  if (quota === undefined) return;
  await lock(db, `storage of ${tenant}`);
  const isLive = sql`tenant = ${tenant} and (expires_at is null or expires_at > ${Date.now()})`;
  const { rows } = await sql<{ used: number }>`
    select cast(coalesce(sum(bytes), 0) as bigint) as used from (
      select bytes from files where ${isLive}
      union all select bytes from snapshots where ${isLive}
      union all select bytes from skill_versions join skills on skills.id = skill_id where tenant = ${tenant}
    ) as stored`.execute(db);
  const used = rows[0]?.used ?? 0;
  if (used + bytes <= quota) return;
  const remedy = `It has ${formatSize(used)}, and this needs ${formatSize(bytes)}. Delete files, skills or snapshots first.`;
  throw errors.overQuota(`${formatSize(quota)} of storage`, "quota_storage", remedy);
}
