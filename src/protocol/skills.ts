import * as z from "zod";
import { deletion, objectId } from "./common.js";

export const skillForm = z.object({
  files: z.array(z.file()).describe("One zip, or the skill's files, each named by its path."),
});

export const versionFields = z.object({ default: z.stringbool().default(false) });

export const updateSkillRequest = z.object({ default_version: z.union([objectId, z.int().positive()]) });

const described = { id: z.string(), name: z.string(), description: z.string(), created_at: z.int() };

export const skill = z.object({
  ...described,
  object: z.literal("skill"),
  default_version: z.string(),
  latest_version: z.string(),
});
export type Skill = z.infer<typeof skill>;

export const skillVersion = z.object({
  ...described,
  object: z.literal("skill.version"),
  skill_id: z.string(),
  version: z.string(),
});
export type SkillVersion = z.infer<typeof skillVersion>;

export const versionDeletion = deletion.extend({ version: z.string() });
export type VersionDeletion = z.infer<typeof versionDeletion>;
