import { newId } from "../protocol/ids.js";
import { parseKeySettings } from "../settings/key-settings.js";
import type { Settings } from "../settings/schema.js";
import type { KeyStore } from "../store/key-store.js";
import type { KeyRow } from "../store/tables.js";
import { sha256 } from "../util/hash.js";
import { type Caller, owner, type Role } from "./caller.js";
import { newKeyValue } from "./owner-key.js";

export interface KeyDetails {
  name: string;
  tenant: string;
  role: Role;
  /** Settings of the key's own, as the operator typed them. */
  settings: Record<string, string>;
}

export type KeyListing = KeyDetails & { id: string; created: string; revoked: string | null };

/** The keys beside the owner's. Only a hash of each is stored, which is enough for a value of 192 random bits. */
export class Keys {
  constructor(
    private readonly store: KeyStore,
    private readonly settings: Settings,
  ) {}

  async create({ settings, ...details }: KeyDetails): Promise<{ id: string; key: string }> {
    parseKeySettings(settings);
    if ([owner(this.settings).keyName, ...(await this.live()).map(({ name }) => name)].includes(details.name)) {
      throw new Error(`There is already a key named '${details.name}'. Choose another name, or revoke that key.`);
    }
    const [id, key] = [newId("key"), newKeyValue()];
    await this.store.insert({
      ...details,
      id,
      hash: sha256(key),
      settings: JSON.stringify(settings),
      created_at: Date.now(),
      revoked_at: null,
    });
    return { id, key };
  }

  async list(): Promise<KeyListing[]> {
    const date = (ms: number) => new Date(ms).toISOString();
    return (await this.store.list()).map(({ id, name, tenant, role, settings, created_at, revoked_at }) => ({
      id,
      name,
      tenant,
      role,
      settings: JSON.parse(settings),
      created: date(created_at),
      revoked: revoked_at === null ? null : date(revoked_at),
    }));
  }

  async revoke(idOrName: string): Promise<void> {
    const key = (await this.live()).find(({ id, name }) => idOrName === id || idOrName === name);
    if (!key) throw new Error(`No live key has the id or name '${idOrName}'. 'shellyard keys list' shows them.`);
    await this.store.revoke(key.id);
  }

  /** Reads the store each time, so that a revocation by another process counts at once. */
  async callerBy(field: "id" | "hash", value: string): Promise<Caller | undefined> {
    if (field === "id" && value === owner(this.settings).keyId) return owner(this.settings);
    const row = await this.store.findLive(field, value);
    if (!row) return undefined;
    const settings = { ...this.settings, ...parseKeySettings(JSON.parse(row.settings)) };
    return { tenant: row.tenant, keyId: row.id, keyName: row.name, role: row.role, settings };
  }

  private async live(): Promise<KeyRow[]> {
    return (await this.store.list()).filter(({ revoked_at }) => revoked_at === null);
  }
}
