import type { SkillAttachment } from "../../protocol/containers.js";
import { ApiError } from "../../protocol/errors.js";
import { decodeBase64 } from "../../protocol/parse.js";
import { toTar } from "../../uploads/skill-archives.js";
import type { SkillBundle } from "../../uploads/skill-bundle.js";
import { withZippedSkill } from "../../uploads/skill-zip.js";
import type { Skills } from "../../uploads/skills.js";
import { sha256 } from "../../util/hash.js";
import type { MountedSkill } from "../config.js";
import type { RunningContainer } from "../running-container.js";
import { skillPath } from "./paths.js";
import { onFiles } from "./sandbox-files.js";

/** A skill that a request asks for. Its path depends on its content alone, so it is the same in every container. */
export interface WantedSkill {
  mount: MountedSkill;
  withBundle(work: (bundle: SkillBundle) => Promise<void>): Promise<void>;
}

export async function resolveSkill(skills: Skills, tenant: string, attachment: SkillAttachment): Promise<WantedSkill> {
  if (attachment.type === "skill_reference") {
    const version = await skills.retrieveVersion(tenant, attachment.skill_id, attachment.version);
    const { id, name, description } = version;
    return {
      mount: { name, description, path: skillPath(name, sha256(id)) },
      withBundle: (work) => skills.withBundle(version, work),
    };
  }
  const { name, description, source } = attachment;
  return {
    mount: { name, description, path: skillPath(name, sha256(source.data)) },
    withBundle: (work) =>
      withZippedSkill(decodeBase64(source.data, "skills.source.data"), work).catch((error) => {
        if (!(error instanceof ApiError) || error.code !== "invalid_skill") throw error;
        throw new ApiError(error.status, error.code, `${error.message} This is the inline skill '${name}'.`, "skills");
      }),
  };
}

/** Unpacks the skills that the container lacks. One with the name of an earlier one takes its place in the prompt. */
export async function mountSkills(
  container: RunningContainer,
  wanted: WantedSkill[],
  signal: AbortSignal,
): Promise<void> {
  const isWanted = ({ path }: MountedSkill) => wanted.some(({ mount }) => mount.path === path);
  for (const { mount, withBundle } of wanted) {
    if (container.config.skills.some(({ path }) => path === mount.path)) continue;
    await withBundle(async (bundle) => {
      await onFiles(container, mount.path, signal, (sandbox) => {
        const tar = toTar(bundle);
        return sandbox.unpackArchive(mount.path, tar).finally(() => tar.destroy());
      });
    });
    const kept = container.config.skills.filter((skill) => skill.name !== mount.name || isWanted(skill));
    await container.updateConfig({ skills: [...kept, mount] });
  }
}
