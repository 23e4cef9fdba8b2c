import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { ImageInspectInfo } from "dockerode";
import type { ImageProgram } from "../../channel/messages.js";
import { formatSize } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { architectureOf, type BuildContext, buildContext, type Platform } from "../build-context.js";
import { type ImageName, parseImageName } from "../image-name.js";
import { type BuildSettings, findBuildAccess } from "./build-access.js";
import { findCredentials } from "./credentials.js";
import { type Engine, ignoring, statusOf } from "./engine.js";

export interface Image {
  id: string;
  /** What the engine knows it by. */
  reference: string;
  env: Record<string, string>;
  program: ImageProgram;
}

export interface ImageOptions {
  buildSettings?: BuildSettings;
  /** What `shellyard/*` are built for, if they will run somewhere else than on this engine. */
  platform?: Platform | undefined;
  onProgress: (line: string) => void;
}

interface ProgressMessage {
  stream?: string;
  status?: string;
  progressDetail?: { current?: number; total?: number };
  id?: string;
  error?: string;
  errorDetail?: { message?: string };
}

const IDLE_TIMEOUT_MS = 600_000;
const TRANSFER_REPORT_EVERY_MS = 2000;
const LINES_SHOWN_ON_FAILURE = 8;

/** The engine keeps a HEALTHCHECK as its form, which may be NONE, and then its words or its line for the shell. */
const toWords = ([form, ...words]: string[]): string[] | undefined =>
  form === "CMD" ? words : form === "CMD-SHELL" ? ["/bin/sh", "-c", ...words] : undefined;

/** Makes images ready: `shellyard/*` are built and never pulled, others are pulled if the engine lacks them. */
export class Images {
  private readonly ready = new Map<string, Promise<Image>>();

  constructor(
    private readonly engine: Engine,
    private readonly options: ImageOptions,
  ) {}

  get(name: string): Promise<Image> {
    let image = this.ready.get(name);
    if (!image) {
      image = this.obtain(name).catch((error) => {
        this.ready.delete(name);
        throw statusOf(error) ? errors.imageUnavailable(name, messageOf(error)) : this.engine.explain(error);
      });
      this.ready.set(name, image);
      // Only our own tags are named by content, so only they are cached. Any other tag can move to another image.
      if (!name.startsWith("shellyard/")) image.then(() => this.ready.delete(name)).catch(() => {});
    }
    return image;
  }

  /** Clears the cache, for when an image may have been pruned. */
  forgetAll(): void {
    this.ready.clear();
  }

  forget(name: string): void {
    this.ready.delete(name);
  }

  private async obtain(name: string): Promise<Image> {
    const parsed = parseImageName(name);
    const { platform } = this.options;
    const context = buildContext(name, platform);
    if (!context && name.startsWith("shellyard/")) throw errors.unknownOwnImage(name);
    const reference = context?.tag ?? name;
    const inspect = (): Promise<ImageInspectInfo> => this.engine.docker.getImage(reference).inspect();
    let info = await this.engine.call(inspect().catch(ignoring(404)));
    if (!info) {
      await (context ? this.build(name, context) : this.pull(name, parsed));
      info = await inspect();
    }
    if (context && platform && info.Architecture !== architectureOf(platform))
      throw errors.imageUnavailable(name, `the engine built it for ${info.Architecture}, and not for ${platform}.`);
    // With this tag a user's Dockerfile can begin `FROM shellyard/base`. Shellyard does not need it, so a refusal is harmless.
    if (context && !platform && !info.RepoTags.includes(`${name}:latest`))
      await this.engine.docker
        .getImage(info.Id)
        .tag({ repo: name, tag: "latest" })
        .catch(() => {});
    const pairs = (info.Config?.Env ?? []).map((entry) => entry.split(/=(.*)/s, 2));
    const { Entrypoint, Cmd, User, WorkingDir } = info.Config ?? {};
    const program = {
      entrypoint: [Entrypoint ?? []].flat(),
      cmd: Cmd ?? [],
      user: User ?? "",
      workDir: WorkingDir || "/",
      healthcheck: toWords((await this.engine.call(this.engine.healthcheckOf(info))) ?? []),
    };
    return { id: info.Id, reference, env: Object.fromEntries(pairs), program };
  }

  private async build(name: string, context: BuildContext): Promise<void> {
    if (context.parent) await this.get(context.parent.image);
    const { buildSettings = {}, onProgress } = this.options;
    onProgress(`Building ${name}. This happens once, and can take a few minutes.`);
    const { options, certificates } = await findBuildAccess(this.engine, context.base, buildSettings, onProgress);
    const progress = await this.engine.docker.buildImage(context.archive(certificates), {
      ...options,
      t: context.tag,
      platform: this.options.platform ?? (await this.enginePlatform()),
      forcerm: true,
      buildargs: { ...options.buildargs, ...(context.parent && { PARENT: context.parent.tag }) },
    });
    await this.follow(name, progress, /^(Step |Fetched |Successfully tagged)/);
  }

  /** Unless it is told, a builder takes the platform of the base image that it has, which may be an emulated one. */
  private async enginePlatform(): Promise<string | undefined> {
    const { Arch } = await this.engine.docker.version();
    return Arch === "amd64" || Arch === "arm64" ? `linux/${Arch}` : undefined;
  }

  private async pull(name: string, { registry, repository, version }: ImageName): Promise<void> {
    const { onProgress } = this.options;
    onProgress(`Pulling ${name}.`);
    // A broken login must not stand in the way of a public image.
    const credentials = await findCredentials(registry, process.env).catch((error) =>
      onProgress(`Pulling without a login: ${messageOf(error)}.`),
    );
    const progress = await this.engine.docker.createImage(credentials ?? {}, { fromImage: repository, tag: version });
    await this.follow(name, progress, /Pull complete|^Status/);
  }

  private async follow(name: string, progress: NodeJS.ReadableStream, worthShowing: RegExp): Promise<void> {
    let recent: string[] = [];
    let reportedAt = Date.now();
    const stalled = () =>
      (progress as Readable).destroy(
        errors.imageUnavailable(name, "its build or pull made no progress for ten minutes."),
      );
    const silence = setTimeout(stalled, IDLE_TIMEOUT_MS).unref();
    progress.on("close", () => clearTimeout(silence));
    for await (const json of createInterface({ input: progress })) {
      silence.refresh();
      const message: ProgressMessage = JSON.parse(json || "{}");
      const { stream, status, id, progressDetail } = message;
      const error = message.errorDetail?.message ?? message.error;
      if (error) throw errors.imageUnavailable(name, [...recent, error].join("\n"));
      const line = (stream ?? [id, status].filter(Boolean).join(": ")).trim();
      const { current, total } = progressDetail ?? {};
      if (current && total && Date.now() - reportedAt >= TRANSFER_REPORT_EVERY_MS) {
        reportedAt = Date.now();
        this.options.onProgress(`${name}: ${line} ${Math.floor((100 * current) / total)}% of ${formatSize(total)}`);
      }
      if (line) recent = [...recent, line].slice(-LINES_SHOWN_ON_FAILURE);
      if (worthShowing.test(line)) this.options.onProgress(`${name}: ${line.split("\n")[0]?.slice(0, 100)}`);
    }
  }
}
