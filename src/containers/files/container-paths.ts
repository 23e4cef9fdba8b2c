import { posix } from "node:path";
import { Readable } from "node:stream";
import type { FileAccess, PathEntry, WatchEvent, WatchRequest } from "../../channel/file-system.js";
import { formatSize } from "../../protocol/common.js";
import type { ErrorCode } from "../../protocol/error-codes.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { randomHex } from "../../protocol/ids.js";
import { SupervisorError } from "../../sandbox/channel-errors.js";
import type { SandboxFileSystem } from "../../sandbox/file-system.js";
import type { Settings } from "../../settings/schema.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { requireAccount } from "../user.js";

interface Scope {
  container: RunningContainer;
  settings: Settings;
  signal: AbortSignal;
}

const FAILURES: Record<string, [status: number, code: ErrorCode, reason?: string]> = {
  ENOENT: [404, "file_not_found", "it does not exist"],
  ENOTDIR: [400, "not_a_folder", "it, or a part of its path, is not a folder"],
  EEXIST: [409, "file_exists", "it exists already"],
  EISDIR: [400, "file_inaccessible", "it is a folder, or no plain file"],
  EACCES: [
    403,
    "file_inaccessible",
    "the user lacks the right. Where the setting root allows it, root's rights stand in",
  ],
  ENOSPC: [507, "storage_full", "the disk is full, or max_disk is used up. Delete files"],
};

/** Any path of a container, as one of its users. A relative path, or one with `~`, starts from that user's home. */
export class ContainerPaths {
  static async open(scope: Scope, user: string): Promise<ContainerPaths> {
    const { container, settings, signal } = scope;
    const { spec } = container.config;
    const account = await container[SANDBOX].use(signal, (sandbox) => requireAccount(sandbox, user, spec, settings));
    return new ContainerPaths(scope, { account, mayBeRoot: settings.root !== "never" && Boolean(spec.rootService) });
  }

  private constructor(
    private readonly scope: Scope,
    private readonly access: FileAccess,
  ) {}

  resolve(path: string): string {
    return posix.resolve(this.access.account.home, path.replace(/^~(\/|$)/, "./"));
  }

  stat(path: string): Promise<PathEntry> {
    return this.at(path, (files, request) => files.stat(request));
  }

  list(path: string, depth: number): Promise<PathEntry[]> {
    return this.at(path, (files, request) => files.list({ ...request, depth }));
  }

  makeFolder(path: string): Promise<PathEntry> {
    return this.at(path, (files, request) => files.makeFolder(request));
  }

  move(path: string, to: string): Promise<PathEntry> {
    return this.at(path, (files, request) => files.move({ ...request, to: this.resolve(to) }));
  }

  remove(path: string): Promise<void> {
    return this.at(path, (files, request) => files.remove(request));
  }

  /** The container is held until `send` has resolved. */
  read(path: string, send: (content: Readable) => Promise<void>): Promise<void> {
    return this.at(path, async (files, request) => send(await files.read(request)));
  }

  /** An upload that fails leaves the part that had arrived. */
  write(path: string, content: AsyncIterable<Buffer>, metadata: Record<string, string>): Promise<PathEntry> {
    const body = Readable.from(this.withinLimits(content), { objectMode: false }).on("error", () => {});
    return this.at(path, (files, request) => files.write({ ...request, metadata }, body))
      .catch((error) => Promise.reject(body.errored ?? error))
      .finally(() => body.destroy());
  }

  /** Resolves with the watcher's id. */
  async watch(path: string, options: Pick<WatchRequest, "isRecursive" | "includesEntry">): Promise<string> {
    const id = randomHex(24);
    await this.at(path, (files, request) => files.addWatcher(id, { ...request, ...options }));
    return id;
  }

  readWatcher(id: string, waitMs: number): Promise<WatchEvent[]> {
    return this.use("The watcher", (files) => files.readWatcher(id, waitMs, this.scope.signal));
  }

  /** It ignores the caller's signal, so that a reader who has left can still stop its watcher. */
  stopWatcher(id: string): Promise<void> {
    const { container } = this.scope;
    return container[SANDBOX].use(container.ended, (sandbox) => sandbox.fileSystem.deleteWatcher(id));
  }

  /** The sandbox holds its disk limit by killing processes, which does not stop an upload. */
  private async *withinLimits(content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const { diskBytes } = this.scope.container.config.spec;
    let bytes = 0;
    for await (const chunk of content) {
      bytes += chunk.length;
      if (bytes > diskBytes) throw errors.tooLarge("The file", formatSize(diskBytes), "max_disk");
      yield chunk;
    }
  }

  private at<Result>(
    given: string,
    work: (files: SandboxFileSystem, request: FileAccess & { path: string }) => Promise<Result>,
  ): Promise<Result> {
    const path = this.resolve(given);
    return this.use(`'${path}'`, (files) => work(files, { ...this.access, path }));
  }

  private async use<Result>(subject: string, work: (files: SandboxFileSystem) => Promise<Result>): Promise<Result> {
    const { container, signal } = this.scope;
    try {
      return await container[SANDBOX].use(signal, (sandbox) => work(sandbox.fileSystem));
    } catch (error) {
      if (!(error instanceof SupervisorError)) throw error;
      const [status = 400, code = "file_inaccessible", reason = error.message] = Object.hasOwn(FAILURES, error.code)
        ? (FAILURES[error.code] ?? [])
        : [];
      throw new ApiError(status, code, `${subject} cannot be used: ${reason}.`);
    }
  }
}
