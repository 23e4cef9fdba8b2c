import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, posix, resolve } from "node:path";
import envPaths from "env-paths";
import type { Pack } from "tar-stream";
import { packWith } from "../../client/files/pack-folder.js";
import { copyEntries, renameEntries } from "../../client/files/rename-entries.js";
import { writeWhole } from "../../client/files/write-whole.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { warn } from "../print.js";
import type { RunFlags } from "./run-flags.js";
import type { Workspace } from "./workspace.js";

/**
 * Paths of the container that are kept between runs, in one tar. Each entry's name starts with the path that it was
 * saved under, percent-encoded. A cache only saves time, so a failure of it is a warning.
 */
export class Cache {
  static async open(workspace: Workspace, flags: RunFlags, signal: AbortSignal): Promise<Cache | undefined> {
    if (!flags.cache) return undefined;
    const { stdout: home } = await workspace.box.exec('printf %s "$HOME"', { signal });
    const paths = flags.cache.map((given) => normalize(given, workspace.root));
    const places = paths.map(
      (path) =>
        [
          encodeURIComponent(path),
          posix.resolve(
            workspace.root,
            path.replace(/^~(?=\/|$)/, () => home),
          ),
        ] as const,
    );
    return new Cache(workspace, flags.cacheFile ?? defaultFile(paths, flags), new Map(places), signal);
  }

  private constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
    /** The absolute paths in the container, by their names in the tar. */
    private readonly places: Map<string, string>,
    private readonly signal: AbortSignal,
  ) {}

  async restore(): Promise<void> {
    const { file, places, signal } = this;
    if (!existsSync(file)) return;
    const tar = renameEntries(createReadStream(file), (name) => {
      const [key = "", ...below] = name.split("/");
      const place = places.get(key);
      return place && posix.join(".", place, ...below);
    });
    await this.workspace.box.putArchive(tar, "/", { signal }).catch((error) => this.explain("restored from", error));
  }

  async save(): Promise<void> {
    const fill = async (archive: Pack) => {
      for (const [key, place] of this.places) await this.add(archive, key, place);
    };
    await writeWhole(this.file, () => packWith(fill)).catch((error) => this.explain("saved to", error));
  }

  private async add(archive: Pack, key: string, place: string): Promise<void> {
    const { box, root, copied } = this.workspace;
    const tar = await box.getArchive(place, { signal: this.signal }).catch((error) => {
      if (codeOf(error) !== "file_not_found") throw error;
      warn(`The container has no ${place}, so nothing is cached for it. Check --cache.`);
    });
    if (!tar) return;
    await copyEntries(tar, archive, (name) => {
      // A folder's entries start with "./", and a single file's does not.
      const below = name.startsWith("./") ? name.slice(2) : "";
      // A source that has since been deleted must not come back. The folder itself may be another user's.
      const isLeftOut = name === "./" || copied.has(posix.relative(root, posix.join(place, below)));
      return isLeftOut ? undefined : below ? `${key}/${below}` : key;
    });
  }

  private explain(action: string, error: unknown): void {
    this.signal.throwIfAborted();
    const reason = codeOf(error) === "ECONNRESET" ? "The commands' user cannot read all of it." : messageOf(error);
    warn(`The cache was not ${action} ${this.file}. ${reason}`);
  }
}

/** The user's shell has turned an unquoted `~` into this machine's home folder, so that is turned back. */
function normalize(given: string, root: string): string {
  const path = posix.join(given, ".").replace(/(?<=.)\/$/, "");
  const isBelow = (folder: string) => folder !== "/" && `${path}/`.startsWith(`${folder}/`);
  if (isBelow(root)) return posix.relative(root, path) || ".";
  return isBelow(homedir()) ? `~${path.slice(homedir().length)}` : path;
}

/** Another image or user may not be able to use the same files, so each has its own. */
function defaultFile(paths: string[], { image, build, file, target, user }: RunFlags): string {
  const job = JSON.stringify([resolve("."), paths.toSorted(), image, build, file, target, user]);
  const name = createHash("sha256").update(job).digest("hex").slice(0, 24);
  return join(envPaths("shellyard", { suffix: "" }).cache, "run", `${name}.tar`);
}
