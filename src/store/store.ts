import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { Blobs } from "./blobs.js";
import { ContainerStore } from "./container-store.js";
import { ConversationStore } from "./conversation-store.js";
import { FileStore } from "./file-store.js";
import { IdempotencyStore } from "./idempotency-store.js";
import { ItemStore } from "./item-store.js";
import { migrate } from "./migrate.js";
import { ResponseStore } from "./response-store.js";
import { SkillStore } from "./skill-store.js";
import { lockDataDir, openSqlite } from "./sqlite.js";
import type { Database } from "./tables.js";

export interface Store {
  db: Database;
  /** Labels this installation's sandboxes. */
  installationId: string;
  /** Names this process as the owner of what it runs. Its lease is the lock on the data folder. */
  serverId: string;
  /** Seals what clients hold for us. */
  secret: string;
  containers: ContainerStore;
  responses: ResponseStore;
  items: ItemStore;
  conversations: ConversationStore;
  idempotency: IdempotencyStore;
  files: FileStore;
  skills: SkillStore;
  blobs: Blobs;
  close(): Promise<void>;
}

export async function openStore(dataDir: string): Promise<Store> {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const unlock = lockDataDir(dataDir);
  try {
    const db = openSqlite(dataDir);
    await migrate(db);
    return {
      db,
      installationId: await lastingRandom(db, "installation_id", 8),
      serverId: randomBytes(8).toString("hex"),
      secret: await lastingRandom(db, "secret", 32),
      containers: new ContainerStore(db),
      responses: new ResponseStore(db),
      items: new ItemStore(db),
      conversations: new ConversationStore(db),
      idempotency: new IdempotencyStore(db),
      files: new FileStore(db),
      skills: new SkillStore(db),
      blobs: new Blobs(dataDir),
      close: () => db.destroy().finally(unlock),
    };
  } catch (error) {
    unlock();
    throw error;
  }
}

async function lastingRandom(db: Database, key: string, bytes: number): Promise<string> {
  await db
    .insertInto("meta")
    .values({ key, value: randomBytes(bytes).toString("hex") })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  return (await db.selectFrom("meta").select("value").where("key", "=", key).executeTakeFirstOrThrow()).value;
}
