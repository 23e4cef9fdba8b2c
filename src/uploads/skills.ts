import { stat } from "node:fs/promises";
import { type Deletion, type Page, type PageQuery, toPage } from "../protocol/common.js";
import { ApiError, errors } from "../protocol/errors.js";
import { newId, unixSeconds } from "../protocol/ids.js";
import type { Skill, SkillVersion, VersionDeletion } from "../protocol/skills.js";
import type { SkillStore, StoredSkill } from "../store/skill-store.js";
import type { StorageOwner } from "../store/storage-quota.js";
import type { Store } from "../store/store.js";
import type { SkillVersionRow } from "../store/tables.js";
import { type Content, openFile, type Upload } from "./content.js";
import { toZip } from "./skill-archives.js";
import { type SkillBundle, toBundle } from "./skill-bundle.js";
import { withZippedSkill } from "./skill-zip.js";

/** A number or `latest`. Absent, it means the default version. */
type VersionName = string | number | null | undefined;

/** The Skills API, apart from HTTP. Each version is one checked, clean zip. */
export class Skills {
  constructor(private readonly store: Store) {}

  async create(owner: StorageOwner, uploads: Upload[]): Promise<Skill> {
    const { tenant } = owner;
    const id = newId("skill");
    await this.save(owner, id, uploads, (store, version) => store.insert(tenant, version));
    return this.retrieve(tenant, id);
  }

  createVersion(owner: StorageOwner, id: string, uploads: Upload[], isDefault: boolean): Promise<SkillVersion> {
    return this.save(owner, id, uploads, async (store, version) => {
      const skill = await findSkill(store, owner.tenant, id);
      const row = await store.addVersion(skill, version);
      if (isDefault) await store.update(skill, { default_version: row.version });
      return toVersion(row);
    });
  }

  async retrieve(tenant: string, id: string): Promise<Skill> {
    return toSkill(await findSkill(this.store.skills, tenant, id));
  }

  async retrieveVersion(tenant: string, id: string, name: VersionName): Promise<SkillVersion> {
    return toVersion((await findVersion(this.store.skills, tenant, id, name)).version);
  }

  async list(tenant: string, query: PageQuery): Promise<Page<Skill>> {
    return toPage((await this.store.skills.list(tenant, query)).map(toSkill), query.limit);
  }

  async listVersions(tenant: string, id: string, query: PageQuery): Promise<Page<SkillVersion>> {
    const skill = await findSkill(this.store.skills, tenant, id);
    return toPage((await this.store.skills.listVersions(skill, query)).map(toVersion), query.limit);
  }

  async setDefault(tenant: string, id: string, name: VersionName): Promise<Skill> {
    await this.store.skills.atomically(id, async (store) => {
      const { skill, version } = await findVersion(store, tenant, id, name);
      await store.update(skill, { default_version: version.version });
    });
    return this.retrieve(tenant, id);
  }

  async content(tenant: string, id: string, name?: VersionName): Promise<Content> {
    const version = await this.retrieveVersion(tenant, id, name);
    const path = this.store.blobs.pathOf(version.id);
    return { filename: `${version.name}.zip`, bytes: (await stat(path)).size, open: () => openFile(path) };
  }

  withBundle<Result>(version: SkillVersion, work: (bundle: SkillBundle) => Promise<Result>): Promise<Result> {
    return withZippedSkill(this.store.blobs.pathOf(version.id), work);
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    const blobIds = await this.store.skills.atomically(id, async (store) =>
      store.delete(await findSkill(store, tenant, id)),
    );
    await this.store.blobs.remove(...blobIds);
    return { id, object: "skill.deleted", deleted: true };
  }

  async deleteVersion(tenant: string, id: string, name: VersionName): Promise<VersionDeletion> {
    const deleted = await this.store.skills.atomically(id, async (store) => {
      const { skill, version } = await findVersion(store, tenant, id, name);
      const hasOthers = (await store.listVersions(skill, { limit: 1, order: "asc" })).length > 1;
      if (hasOthers && version.version === skill.default_version) {
        throw errors.invalid("version", "The default version cannot be deleted. Make another the default first.");
      }
      await (hasOthers ? store.deleteVersion(version) : store.delete(skill));
      return version;
    });
    await this.store.blobs.remove(deleted.id);
    return { id: deleted.id, object: "skill.version.deleted", deleted: true, version: String(deleted.version) };
  }

  private async save<Result>(
    owner: StorageOwner,
    skillId: string,
    uploads: Upload[],
    record: (store: SkillStore, version: Omit<SkillVersionRow, "version">) => Promise<Result>,
  ): Promise<Result> {
    const { blobs, skills } = this.store;
    const keep = async (bundle: SkillBundle) => {
      const draft = await blobs.draft(toZip(bundle));
      const { name, description } = bundle;
      const { bytes } = draft;
      const version = {
        id: newId("skillVersion"),
        skill_id: skillId,
        name,
        description,
        bytes,
        created_at: Date.now(),
      };
      const insert = (store: SkillStore) => store.checkQuota(owner, bytes).then(() => record(store, version));
      return blobs.keep(draft, version.id, () => skills.atomically(skillId, insert)).finally(draft.discard);
    };
    const [first, second] = uploads;
    const isZip = first && !second && !/\.md$/i.test(first.filename);
    return isZip ? withZippedSkill(first.path, keep) : keep(await toBundle(uploads));
  }
}

async function findSkill(store: SkillStore, tenant: string, id: string): Promise<StoredSkill> {
  const skill = await store.find(tenant, id);
  if (skill) return skill;
  const error = errors.notFound("Skill", id);
  if (id.startsWith("openai-")) error.message += " Shellyard has none of OpenAI's curated skills: upload your own.";
  throw error;
}

async function findVersion(store: SkillStore, tenant: string, id: string, name: VersionName) {
  const skill = await findSkill(store, tenant, id);
  const number = String(name === "latest" ? skill.latest_version : (name ?? skill.default_version));
  const version = /^\d{1,9}$/.test(number) && (await store.findVersion(skill, Number(number)));
  if (version) return { skill, version };
  throw new ApiError(404, null, `Version '${name}' of the skill '${id}' not found.`, "version");
}

const toSkill = (skill: StoredSkill): Skill => ({
  id: skill.id,
  object: "skill",
  name: skill.name,
  description: skill.description,
  created_at: unixSeconds(skill.created_at),
  default_version: String(skill.default_version),
  latest_version: String(skill.latest_version),
});

const toVersion = ({ bytes: _, ...row }: SkillVersionRow): SkillVersion => ({
  ...row,
  object: "skill.version",
  version: String(row.version),
  created_at: unixSeconds(row.created_at),
});
