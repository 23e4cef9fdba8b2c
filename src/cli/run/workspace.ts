import { realpathSync } from "node:fs";
import { posix, resolve } from "node:path";
import type { Box } from "../../client/box.js";
import { packFolder } from "../../client/files/pack-folder.js";
import { selectEntries } from "../../client/files/selection.js";
import { WORK_DIR } from "../../sandbox/runtime.js";
import { messageOf } from "../../util/errors.js";
import { quote } from "../../util/shell-quote.js";
import { warn } from "../print.js";
import { FROM_IMAGE, type RunFlags } from "./run-flags.js";

/** The copy of the user's folder in the container. */
export class Workspace {
  /** What was copied in, by its path in the folder, and when each was last changed. */
  readonly copied = new Map<string, Date>();

  static async create(box: Box, { workdir = ".", saveSnapshot }: RunFlags, signal: AbortSignal): Promise<Workspace> {
    const given = workdir === FROM_IMAGE ? (await box.imageConfig({ signal })).workdir : workdir;
    const cwd = posix.resolve(WORK_DIR, given === "/" ? "." : given);
    const root = given.startsWith("/") ? cwd : WORK_DIR;
    if (root !== WORK_DIR) await provideFolder(box, root, signal);
    if (saveSnapshot && !`${root}/`.startsWith(`${WORK_DIR}/`))
      warn(`A snapshot holds ${WORK_DIR} and the home folder, and not ${root}. Use --cache to keep files there.`);
    return new Workspace(box, root, cwd);
  }

  private constructor(
    readonly box: Box,
    readonly root: string,
    /** Where commands start. */
    readonly cwd: string,
  ) {}

  async copyIn({ include, exclude, cacheFile }: RunFlags, signal: AbortSignal): Promise<void> {
    const [folder, copied] = [realpathSync("."), this.copied];
    const cachePath = cacheFile && resolve(folder, cacheFile);
    async function* entries() {
      for await (const entry of selectEntries(folder, { gitignore: true, include, exclude }, ({ message }) =>
        warn(message),
      )) {
        if (resolve(folder, entry.path) === cachePath) continue;
        copied.set(entry.path, entry.modified);
        yield entry;
      }
    }
    await this.box.putArchive(packFolder(folder, entries()), this.root, { signal });
    const subfolder = posix.relative(this.root, this.cwd);
    if (subfolder && ![...copied.keys()].some((path) => `${path}/`.startsWith(`${subfolder}/`)))
      throw new Error(
        `--workdir: ${subfolder} was not copied in, since it is ignored or excluded. Name it with --include.`,
      );
  }
}

/** Makes the folder, and hands it and the folders that the image has in it to the commands' user. Root is used only if needed. */
async function provideFolder(box: Box, path: string, signal: AbortSignal): Promise<void> {
  const dir = quote(path);
  const othersFolders = (uid: string) => `find ${dir} -xdev -type d ! -user ${uid}`;
  const check = `id -u; id -g; mkdir -p ${dir} && [ -w ${dir} ] || exit 2; [ -z "$(${othersFolders("$(id -u)")} | head -n 1)" ]`;
  const asUser = await box.exec(check, { signal });
  if (asUser.exitCode === 0) return;

  const [uid = "", gid = ""] = asUser.stdout.split("\n").map(quote);
  const handOver = `mkdir -p ${dir} && chown ${uid}:${gid} ${dir} && { ${othersFolders(uid)} -exec chown ${uid}:${gid} {} + || true; }`;
  const failure = await box
    .exec(handOver, { user: "root", signal })
    .then(({ exitCode, stderr }) => (exitCode === 0 ? undefined : stderr.trim()), messageOf);
  signal.throwIfAborted();
  // A folder that can be written may do as it is.
  if (failure !== undefined && asUser.exitCode === 2)
    throw new Error(`--workdir: only root could make ${path} writable. ${failure}`);
}
