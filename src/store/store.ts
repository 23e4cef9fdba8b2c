import { mkdirSync } from "node:fs";
import { randomHex, SERVER_ID_LENGTH } from "../protocol/ids.js";
import { ApprovalStore } from "./approval-store.js";
import { CitedFileStore } from "./cited-file-store.js";
import { ContainerFileStore } from "./container-file-store.js";
import { ContainerStore } from "./container-store.js";
import { ConversationStore } from "./conversation-store.js";
import { Blobs } from "./data-dir/blobs.js";
import { checkDataDir } from "./data-dir/data-dir-mark.js";
import { migrate } from "./database/migrate.js";
import { openPostgres } from "./database/postgres.js";
import { lockDataDir, openSqlite } from "./database/sqlite.js";
import { DeletedContainerStore } from "./deleted-container-store.js";
import { EventStore } from "./event-store.js";
import { FileStore } from "./file-store.js";
import { HistoryStore } from "./history-store.js";
import { IdempotencyStore } from "./idempotency-store.js";
import { ItemStore } from "./item-store.js";
import { KeyStore } from "./key-store.js";
import { MetaStore } from "./meta-store.js";
import { PreviewStore } from "./preview-store.js";
import { RateStore } from "./rate-store.js";
import { ResponseStore } from "./response-store.js";
import { ServerStore } from "./server-store.js";
import { SkillStore } from "./skill-store.js";
import { SnapshotStore } from "./snapshot-store.js";
import type { Database } from "./tables.js";
import { UnansweredStore } from "./unanswered-store.js";

export interface Store {
  db: Database;
  /** Labels this installation's sandboxes. */
  installationId: string;
  /** Names this process as the owner of what it runs. */
  serverId: string;
  /** Seals what clients hold for us. */
  secret: string;
  /** Whether other servers may use it too, as they can with PostgreSQL. */
  isShared: boolean;
  servers: ServerStore;
  rates: RateStore;
  meta: MetaStore;
  keys: KeyStore;
  approvals: ApprovalStore;
  containers: ContainerStore;
  deletedContainers: DeletedContainerStore;
  previews: PreviewStore;
  containerFiles: ContainerFileStore;
  citedFiles: CitedFileStore;
  responses: ResponseStore;
  events: EventStore;
  items: ItemStore;
  history: HistoryStore;
  conversations: ConversationStore;
  idempotency: IdempotencyStore;
  unanswered: UnansweredStore;
  files: FileStore;
  skills: SkillStore;
  snapshots: SnapshotStore;
  blobs: Blobs;
  close(): Promise<void>;
}

export interface StoreOptions {
  databaseUrl?: string | undefined;
  /** For work that owns no sandbox or response, and so needs no lock. */
  besideServer?: boolean;
}

export async function openStore(dataDir: string, { databaseUrl, besideServer }: StoreOptions = {}): Promise<Store> {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const isShared = databaseUrl !== undefined;
  const unlock = isShared || besideServer ? () => {} : lockDataDir(dataDir);
  let db: Database | undefined;
  const close = async () => db?.destroy().finally(unlock) ?? unlock();
  try {
    db = isShared ? await openPostgres(databaseUrl) : openSqlite(dataDir);
    await migrate(db);
    const meta = new MetaStore(db);
    if (isShared && !besideServer) await checkDataDir(dataDir, meta);
    const serverId = randomHex(SERVER_ID_LENGTH);
    return {
      db,
      installationId: await meta.remember("installation_id", () => randomHex(16)),
      serverId,
      isShared,
      servers: new ServerStore(db),
      rates: new RateStore(db),
      secret: await meta.remember("secret", () => randomHex(64)),
      meta,
      keys: new KeyStore(db),
      approvals: new ApprovalStore(db),
      containers: new ContainerStore(db),
      deletedContainers: new DeletedContainerStore(db),
      previews: new PreviewStore(db),
      containerFiles: new ContainerFileStore(db),
      citedFiles: new CitedFileStore(db),
      responses: new ResponseStore(db, serverId),
      events: new EventStore(db),
      items: new ItemStore(db),
      history: new HistoryStore(db),
      conversations: new ConversationStore(db),
      idempotency: new IdempotencyStore(db),
      unanswered: new UnansweredStore(db),
      files: new FileStore(db),
      skills: new SkillStore(db),
      snapshots: new SnapshotStore(db),
      blobs: new Blobs(dataDir, isShared),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

export async function listBlobIds({ files, skills, snapshots, containers, citedFiles }: Store): Promise<string[]> {
  return (await Promise.all([files, skills, snapshots, containers, citedFiles].map((table) => table.blobIds()))).flat();
}
