import type { ContainerOptions } from "../../protocol/containers.js";
import type { ContainerFile } from "../../protocol/files.js";
import type { Content, Upload } from "../../uploads/content.js";
import type { Files } from "../../uploads/files.js";
import type { Skills } from "../../uploads/skills.js";
import { sha256 } from "../../util/hash.js";
import type { RunningContainer } from "../running-container.js";
import type { ContainerFiles } from "./container-files.js";
import { digestTag } from "./paths.js";
import { mountSkills, resolveSkill, type WantedSkill } from "./skill-mounts.js";

/** The prompt names this many files, the newest. */
const MAX_FILES_IN_PROMPT = 100;

/** Brings a user's files and skills into containers. */
export class ContainerInputs {
  constructor(
    private readonly files: Files,
    private readonly skills: Skills,
    private readonly containerFiles: ContainerFiles,
  ) {}

  /** Throws what `attachAll` would, so that no container is made for a request that must fail. */
  async check(tenant: string, options: ContainerOptions): Promise<void> {
    for (const id of options.file_ids ?? []) await this.files.retrieve(tenant, id);
    const inline = (await this.resolveSkills(tenant, options)).filter(
      (_, at) => options.skills?.[at]?.type === "inline",
    );
    for (const skill of inline) await skill.withBundle(async () => {});
  }

  /** Adds the `file_ids` and `skills` that the container has not been given yet. */
  async attachAll(container: RunningContainer, options: ContainerOptions, signal: AbortSignal): Promise<void> {
    const skills = await this.resolveSkills(container.tenant, options);
    for (const id of options.file_ids ?? [])
      await listInPrompt(container, await this.attachStored(container, id, signal));
    if (skills.length > 0) await container.inputsMutex.run(() => mountSkills(container, skills, signal), signal);
  }

  /** Resolves with the file's path. Its copy outlives the original, so a history can name a deleted file. */
  attachStored(container: RunningContainer, fileId: string, signal: AbortSignal): Promise<string> {
    return this.attachOnce(container, fileId, () => this.files.content(container.tenant, fileId), signal);
  }

  attachInline(
    container: RunningContainer,
    file: Content,
    contentSha256: string,
    signal: AbortSignal,
  ): Promise<string> {
    return this.attachOnce(container, fileTag(file.filename, contentSha256), async () => file, signal);
  }

  /** Writes the file even if the container already has it. An attachment does not. */
  upload(container: RunningContainer, upload: Upload, signal: AbortSignal): Promise<ContainerFile> {
    return this.putAndListInPrompt(container, fileTag(upload.filename, upload.sha256), upload, signal);
  }

  async copy(container: RunningContainer, fileId: string, signal: AbortSignal): Promise<ContainerFile> {
    return this.putAndListInPrompt(container, fileId, await this.files.content(container.tenant, fileId), signal);
  }

  private async putAndListInPrompt(container: RunningContainer, tag: string, content: Content, signal: AbortSignal) {
    const file = await this.containerFiles.put(container, tag, content, signal);
    await listInPrompt(container, file.path);
    return file;
  }

  /** Every turn replays its history's files, and must not undo what commands have done to them. */
  attachOnce(container: RunningContainer, tag: string, load: () => Promise<Content>, signal: AbortSignal) {
    const putIfMissing = async () => {
      const path = await this.containerFiles.pathOfTag(container, tag);
      return path ?? (await this.containerFiles.put(container, tag, await load(), signal)).path;
    };
    return container.inputsMutex.run(putIfMissing, signal);
  }

  private resolveSkills(tenant: string, { skills }: ContainerOptions): Promise<WantedSkill[]> {
    return Promise.all((skills ?? []).map((attachment) => resolveSkill(this.skills, tenant, attachment)));
  }
}

export const fileTag = (filename: string, contentSha256: string): string => digestTag(sha256(contentSha256 + filename));

async function listInPrompt(container: RunningContainer, path: string): Promise<void> {
  if (container.config.files.includes(path)) return;
  await container.updateConfig({ files: [...container.config.files, path].slice(-MAX_FILES_IN_PROMPT) });
}
