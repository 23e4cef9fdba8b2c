import type { ContainerOptions } from "../../protocol/containers.js";
import type { ContainerFile } from "../../protocol/files.js";
import type { Content, Upload } from "../../uploads/content.js";
import type { Files } from "../../uploads/files.js";
import type { Skills } from "../../uploads/skills.js";
import { sha256 } from "../../util/seal.js";
import { unlessAborted } from "../../util/signals.js";
import type { Session } from "../running-container.js";
import type { ContainerFiles } from "./container-files.js";
import { digestTag } from "./paths.js";
import { mountSkills, resolveSkill, type WantedSkill } from "./skill-mounts.js";

/** The briefing names this many files, the newest. */
const MOST_ANNOUNCED_FILES = 100;

/** Brings a user's files and skills into containers. */
export class Provisions {
  private readonly queues = new WeakMap<Session, Promise<unknown>>();

  constructor(
    private readonly files: Files,
    private readonly skills: Skills,
    private readonly containerFiles: ContainerFiles,
  ) {}

  /** Throws what `supply` would, so that no container is made for a request that must fail. */
  async check(tenant: string, options: ContainerOptions): Promise<void> {
    for (const id of options.file_ids ?? []) await this.files.retrieve(tenant, id);
    const inline = (await this.resolveSkills(tenant, options)).filter(
      (_, at) => options.skills?.[at]?.type === "inline",
    );
    for (const skill of inline) await skill.withBundle(async () => {});
  }

  /** Adds the `file_ids` and `skills` that the container has not been given yet. */
  async supply(session: Session, options: ContainerOptions, signal: AbortSignal): Promise<void> {
    const skills = await this.resolveSkills(session.row.tenant, options);
    for (const id of options.file_ids ?? []) await announce(session, await this.attachStored(session, id, signal));
    if (skills.length > 0) await this.alone(session, signal, () => mountSkills(session, skills, signal));
  }

  /** Resolves with the file's path. Its copy outlives the original, so a history can name a deleted file. */
  attachStored(session: Session, fileId: string, signal: AbortSignal): Promise<string> {
    return this.attachOnce(session, fileId, () => this.files.content(session.row.tenant, fileId), signal);
  }

  attachInline(session: Session, file: Content, contentSha256: string, signal: AbortSignal): Promise<string> {
    return this.attachOnce(session, tagOf(file.filename, contentSha256), async () => file, signal);
  }

  /** Unlike an attachment, an upload or a copy always writes: the caller has asked for just that. */
  upload(session: Session, upload: Upload, signal: AbortSignal): Promise<ContainerFile> {
    return this.putAndAnnounce(session, tagOf(upload.filename, upload.sha256), upload, signal);
  }

  async copy(session: Session, fileId: string, signal: AbortSignal): Promise<ContainerFile> {
    return this.putAndAnnounce(session, fileId, await this.files.content(session.row.tenant, fileId), signal);
  }

  private async putAndAnnounce(session: Session, tag: string, content: Content, signal: AbortSignal) {
    const file = await this.containerFiles.put(session, tag, content, signal);
    await announce(session, file.path);
    return file;
  }

  /** Every turn replays its history's files, and must not undo what commands have done to them. */
  attachOnce(session: Session, tag: string, load: () => Promise<Content>, signal: AbortSignal) {
    return this.alone(session, signal, async () => {
      const path = await this.containerFiles.pathOfTag(session, tag);
      return path ?? (await this.containerFiles.put(session, tag, await load(), signal)).path;
    });
  }

  private resolveSkills(tenant: string, { skills }: ContainerOptions): Promise<WantedSkill[]> {
    return Promise.all((skills ?? []).map((attachment) => resolveSkill(this.skills, tenant, attachment)));
  }

  /** Two requests at once would both find a thing missing, and the slower would overwrite the faster's work. */
  private alone<Result>(session: Session, signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const earlier = this.queues.get(session) ?? Promise.resolve();
    const result = unlessAborted(earlier, signal).then(work);
    this.queues.set(
      session,
      Promise.allSettled([earlier, result]).then(() => {}),
    );
    return result;
  }
}

export const tagOf = (filename: string, contentSha256: string): string => digestTag(sha256(contentSha256 + filename));

async function announce(session: Session, path: string): Promise<void> {
  if (session.config.files.includes(path)) return;
  session.config.files = [...session.config.files, path].slice(-MOST_ANNOUNCED_FILES);
  await session.saveConfig();
}
