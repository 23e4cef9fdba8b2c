import { once } from "node:events";
import {
  closeSync,
  constants,
  createReadStream,
  createWriteStream,
  fchownSync,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  statSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { MAX_LISTED_ENTRIES, type PathEntry, type PathRequest } from "../../channel/file-system.js";
import type { SupervisorConfig } from "../../channel/messages.js";
import { letOthersRun } from "../../util/event-loop.js";
import { attempt, errnoError } from "../errors.js";
import { type Names, readNames, withAccount } from "../image-user.js";
import type { DiskWatch } from "../limits/disk-watch.js";
import { spawnTool } from "../user.js";
import { makeFolders, withAccess } from "./access.js";
import { FileMetadata } from "./metadata.js";

const CHUNK_BYTES = 1 << 20;
const ENTRIES_PER_TURN = 500;
const MAX_STDERR_LENGTH = 1000;
/** Non-blocking, or a FIFO in a file's place would hang the supervisor. */
const { O_RDONLY, O_WRONLY, O_CREAT, O_TRUNC, O_NONBLOCK } = constants;

/** Any path of the sandbox, with the rights of the account that a request names. */
export class FileSystem {
  private readonly metadata: FileMetadata;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly disk: DiskWatch,
  ) {
    this.metadata = new FileMetadata(config);
  }

  stat(request: PathRequest, names: Names = readNames()): PathEntry {
    const { path } = request;
    const { own, stats, target } = withAccess(this.config, request, () => {
      const own = lstatSync(path);
      if (!own.isSymbolicLink()) return { own, stats: own, target: undefined };
      const target = attempt(() => realpathSync(path)) ?? resolve(dirname(path), readlinkSync(path));
      return { own, stats: attempt(() => statSync(path)) ?? own, target };
    });
    return {
      path,
      type: stats.isFile() ? "file" : stats.isDirectory() ? "folder" : stats.isSymbolicLink() ? "link" : "other",
      bytes: own.size,
      mode: own.mode,
      owner: names.users.get(own.uid) ?? String(own.uid),
      group: names.groups.get(own.gid) ?? String(own.gid),
      modifiedMs: own.mtimeMs,
      target,
      metadata: this.metadata.get(stats),
    };
  }

  /** Each folder is followed by its own entries. Links are not followed, and a subfolder that cannot be read is empty. */
  async list(request: PathRequest & { depth: number }): Promise<PathEntry[]> {
    const [entries, names] = [[] as PathEntry[], readNames()];
    const namesIn = (path: string) => withAccess(this.config, request, () => readdirSync(path)).sort();
    const add = async (folder: string, children: string[], depth: number): Promise<void> => {
      for (const child of children) {
        const entry = attempt(() => this.stat({ ...request, path: join(folder, child) }, names));
        if (!entry) continue;
        if (entries.push(entry) > MAX_LISTED_ENTRIES)
          throw errnoError("E2BIG", `it has more than ${MAX_LISTED_ENTRIES} entries. List less of it`);
        if (entries.length % ENTRIES_PER_TURN === 0) await letOthersRun();
        if (depth > 1 && entry.type === "folder" && !entry.target)
          await add(entry.path, attempt(() => namesIn(entry.path)) ?? [], depth - 1);
      }
    };
    await add(request.path, namesIn(request.path), request.depth);
    return entries;
  }

  makeFolder(request: PathRequest): PathEntry {
    const existing = attempt(() => this.stat(request));
    if (existing)
      throw existing.type === "folder" ? errnoError("EEXIST", "it exists") : errnoError("ENOTDIR", "it is a file");
    withAccess(this.config, request, () => makeFolders(request.path, request));
    return this.stat(request);
  }

  move(request: PathRequest & { to: string }): Promise<PathEntry> {
    const { path, to } = request;
    withAccess(this.config, request, () => lstatSync(path) && makeFolders(dirname(to), request));
    return this.runTool(request, ["mv", "-fT", "--", path, to]).then(() => this.stat({ ...request, path: to }));
  }

  /** A large tree would hold up the supervisor, so another process removes it. */
  async remove(request: PathRequest): Promise<void> {
    await this.runTool(request, ["rm", "-rf", "--", request.path]);
  }

  read(request: PathRequest): Readable {
    const fd = this.open(request, () => openSync(request.path, O_RDONLY | O_NONBLOCK));
    // The end is fixed now, so that reading a file that keeps growing ends too. Those of /proc state no size.
    const { size } = fstatSync(fd);
    return createReadStream("", {
      fd,
      end: (size || CHUNK_BYTES) - 1,
      highWaterMark: Math.min(size || 4096, CHUNK_BYTES),
    });
  }

  /** It writes in place, so the file keeps its mode, its links and its watchers. */
  async write(request: PathRequest & { metadata: Record<string, string> }, content: Readable): Promise<PathEntry> {
    const { path, account, metadata } = request;
    await this.disk.assertRoom();
    const fd = this.open(request, () => {
      makeFolders(dirname(path), request);
      const isNew = !statSync(path, { throwIfNoEntry: false });
      const opened = openSync(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0o644);
      if (isNew && process.geteuid?.() !== account.uid) fchownSync(opened, account.uid, account.gid);
      return opened;
    });
    const stats = fstatSync(fd);
    await pipeline(this.whileThereIsRoom(content), createWriteStream("", { fd }));
    if ("aborted" in content && content.aborted) throw errnoError("EPIPE", "the upload was cut off");
    this.metadata.set(stats, metadata);
    return this.stat(request);
  }

  private async *whileThereIsRoom(content: Readable): AsyncGenerator<Buffer> {
    let unchecked = 0;
    for await (const chunk of content.iterator({ destroyOnReturn: false })) {
      yield chunk;
      unchecked += chunk.length;
      if (unchecked < CHUNK_BYTES) continue;
      unchecked = 0;
      await this.disk.assertRoom();
    }
  }

  private open(request: PathRequest, open: () => number): number {
    const fd = withAccess(this.config, request, open);
    // The kernel shows a process its own files in /proc, whoever it acts as.
    const isSupervisors = attempt(() => readlinkSync(`/proc/self/fd/${fd}`))?.startsWith(`/proc/${process.pid}/`);
    if (fstatSync(fd).isFile() && !isSupervisors) return fd;
    closeSync(fd);
    throw isSupervisors
      ? errnoError("EACCES", "it is the supervisor's")
      : errnoError("EISDIR", "it is not a plain file");
  }

  private async runTool({ account, mayBeRoot }: PathRequest, words: [string, ...string[]]): Promise<void> {
    const tryAs = async (as: "user" | "supervisor") => {
      const tool = await spawnTool(withAccount(this.config, account), words, ["ignore", "ignore", "pipe"], as);
      let stderr = "";
      tool.stderr?.on("data", (text) => (stderr = (stderr + text).slice(-MAX_STDERR_LENGTH)));
      const [exitCode] = await once(tool, "close");
      return exitCode === 0 ? undefined : stderr.trim();
    };
    let failure = await tryAs("user");
    const isRefused = () => /Permission denied|not permitted/.test(failure ?? "");
    if (isRefused() && mayBeRoot) failure = await tryAs("supervisor");
    if (failure !== undefined) throw errnoError(isRefused() ? "EACCES" : "EINVAL", failure);
  }
}
