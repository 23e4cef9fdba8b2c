import type { PageQuery } from "../protocol/common.js";
import { lock } from "./database/postgres.js";
import { paged } from "./paging.js";
import { checkStorageQuota, type StorageOwner } from "./storage-quota.js";
import type { Database, SkillRow, SkillVersionRow } from "./tables.js";

/** A skill, under the name and description of its default version. */
export type StoredSkill = SkillRow & Pick<SkillVersionRow, "name" | "description"> & { latest_version: number | null };

type NewVersion = Omit<SkillVersionRow, "version">;

/** Methods that take a `StoredSkill` rely on its having been found by tenant. */
export class SkillStore {
  constructor(private readonly db: Database) {}

  /** Runs `work` on a store whose reads and writes are one transaction, and have the skill to themselves. */
  atomically<Result>(skillId: string, work: (store: SkillStore) => Promise<Result>): Promise<Result> {
    return this.db.transaction().execute(async (db) => {
      await lock(db, skillId);
      return work(new SkillStore(db));
    });
  }

  checkQuota(owner: StorageOwner, bytes: number): Promise<void> {
    return checkStorageQuota(this.db, owner, bytes);
  }

  /** Records the sizes that an older Shellyard did not. */
  async measureVersions(sizeOf: (id: string) => Promise<number>): Promise<void> {
    for (const { id } of await this.db.selectFrom("skill_versions").select("id").where("bytes", "is", null).execute()) {
      const bytes = await sizeOf(id);
      await this.db.updateTable("skill_versions").set({ bytes }).where("id", "=", id).execute();
    }
  }

  async insert(tenant: string, first: NewVersion): Promise<void> {
    const { skill_id: id, created_at } = first;
    await this.db
      .insertInto("skills")
      .values({ id, tenant, created_at, default_version: 1, last_issued_version: 1 })
      .execute();
    await this.insertVersion({ ...first, version: 1 });
  }

  async addVersion(skill: StoredSkill, next: NewVersion): Promise<SkillVersionRow> {
    const row = { ...next, version: skill.last_issued_version + 1 };
    await this.update(skill, { last_issued_version: row.version });
    await this.insertVersion(row);
    return row;
  }

  async update(skill: StoredSkill, changes: Partial<SkillRow>): Promise<void> {
    await this.db.updateTable("skills").set(changes).where("id", "=", skill.id).execute();
  }

  find(tenant: string, id: string): Promise<StoredSkill | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  list(tenant: string, page: PageQuery): Promise<StoredSkill[]> {
    return paged(this.ofTenant(tenant), page);
  }

  findVersion(skill: StoredSkill, version: number): Promise<SkillVersionRow | undefined> {
    return this.selectVersions(skill).where("version", "=", version).executeTakeFirst();
  }

  listVersions(skill: StoredSkill, page: PageQuery): Promise<SkillVersionRow[]> {
    return paged(this.selectVersions(skill), page);
  }

  /** Resolves with the ids of the skill's versions. */
  async delete(skill: StoredSkill): Promise<string[]> {
    const versions = await this.selectVersions(skill).execute();
    await this.db.deleteFrom("skills").where("id", "=", skill.id).execute();
    return versions.map(({ id }) => id);
  }

  async deleteVersion(version: SkillVersionRow): Promise<void> {
    await this.db.deleteFrom("skill_versions").where("id", "=", version.id).execute();
  }

  async blobIds(): Promise<string[]> {
    return (await this.db.selectFrom("skill_versions").select("id").execute()).map(({ id }) => id);
  }

  private async insertVersion(row: SkillVersionRow): Promise<void> {
    await this.db.insertInto("skill_versions").values(row).execute();
  }

  private selectVersions(skill: StoredSkill) {
    return this.db.selectFrom("skill_versions").selectAll().where("skill_id", "=", skill.id);
  }

  private ofTenant(tenant: string) {
    const described = this.db
      .selectFrom("skills")
      .innerJoin("skill_versions as shown", (join) =>
        join.onRef("shown.skill_id", "=", "skills.id").onRef("shown.version", "=", "skills.default_version"),
      )
      .selectAll("skills")
      .select(({ selectFrom }) => [
        "shown.name",
        "shown.description",
        selectFrom("skill_versions")
          .select(({ fn }) => fn.max("version").as("version"))
          .whereRef("skill_id", "=", "skills.id")
          .as("latest_version"),
      ]);
    return this.db.selectFrom(described.as("described")).selectAll().where("tenant", "=", tenant);
  }
}
