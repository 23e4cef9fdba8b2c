import { realpathSync } from "node:fs";
import { posix, resolve } from "node:path";
import type { Box } from "../../client/box.js";
import { packFolder } from "../../client/files/pack-folder.js";
import { selectEntries } from "../../client/files/selection.js";
import { WORK_DIR } from "../../sandbox/runtime.js";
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
  }
}

/** Root is needed only where the commands' user cannot write. */
async function provideFolder(box: Box, dir: string, signal: AbortSignal): Promise<void> {
  const make = `mkdir -p ${quote(dir)}`;
  const asUser = await box.exec(`echo "$(id -u):$(id -g)"; ${make} && [ -w ${quote(dir)} ]`, { signal });
  if (asUser.exitCode === 0) return;
  const asRoot = await box.exec(`${make} && chown ${quote(asUser.stdout.trim())} ${quote(dir)}`, {
    user: "root",
    signal,
  });
  if (asRoot.exitCode !== 0) throw new Error(`--workdir: ${dir} cannot be made. ${asRoot.stderr.trim()}`);
}
