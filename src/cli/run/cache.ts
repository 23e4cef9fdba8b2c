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
import { quote } from "../../util/shell-quote.js";
import { warn } from "../print.js";
import type { RunFlags } from "./run-flags.js";
import type { Workspace } from "./workspace.js";

interface Place {
  /** Absolute, in the container. */
  path: string;
  user: string | undefined;
}

/** Returns a script that succeeds if the path, or else the nearest folder above it, can be written. */
const canWrite = (path: string): string =>
  `path=${quote(path)}; until [ -e "$path/" ] || [ -e "$path" ]; do path=\${path%/*}; done; [ -w "\${path:-/}" ]`;

/**
 * Paths of the container that are kept between runs, in one tar. Each entry's name starts with the path that it was
 * saved under, percent-encoded. A cache only saves time, so a failure of it is a warning.
 */
export class Cache {
  static async open(workspace: Workspace, flags: RunFlags, signal: AbortSignal): Promise<Cache | undefined> {
    if (!flags.cache) return undefined;
    const { box, root } = workspace;
    const { stdout } = await box.exec(`[ ! -w ${quote(homedir())} ] || printf shared; printf ':%s' "$HOME"`, {
      signal,
    });
    const [hasSameHome, home = ""] = stdout.split(/:(.*)/s);
    const names = flags.cache.map((given) => normalize(given, root, hasSameHome ? undefined : homedir()));
    const places = new Map<string, Place>();
    for (const name of names) {
      const path = posix.resolve(
        root,
        name.replace(/^~(?=\/|$)/, () => home),
      );
      // With --setup, a path that the commands' user cannot write is saved and restored as root.
      const needsRoot = flags.setup && (await box.exec(canWrite(path), { signal })).exitCode !== 0;
      places.set(encodeURIComponent(name), { path, user: needsRoot ? "root" : undefined });
    }
    return new Cache(workspace, flags.cacheFile ?? defaultFile(names, flags), places, signal);
  }

  private constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
    /** By their names in the tar. */
    private readonly places: Map<string, Place>,
    private readonly signal: AbortSignal,
  ) {}

  async restore(): Promise<void> {
    const { file, places, signal } = this;
    if (!existsSync(file)) return;
    for (const user of new Set([...places.values()].map((place) => place.user))) {
      const tar = renameEntries(createReadStream(file), (name) => {
        const [key = "", ...below] = name.split("/");
        const place = places.get(key);
        return place && place.user === user ? posix.join(".", place.path, ...below) : undefined;
      });
      await this.workspace.box
        .putArchive(tar, "/", { signal, user })
        .catch((error) => this.explain("restored from", error));
    }
  }

  async save(): Promise<void> {
    const fill = async (archive: Pack) => {
      for (const [key, place] of this.places) await this.add(archive, key, place);
    };
    await writeWhole(this.file, () => packWith(fill)).catch((error) => this.explain("saved to", error));
  }

  private async add(archive: Pack, key: string, { path: place, user }: Place): Promise<void> {
    const { box, root, copied } = this.workspace;
    const tar = await box.getArchive(place, { signal: this.signal, user }).catch((error) => {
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

/** The user's shell has turned an unquoted `~` into this machine's home folder, so that is turned back, unless the container has it too. */
function normalize(given: string, root: string, localHome: string | undefined): string {
  const path = posix.join(given, ".").replace(/(?<=.)\/$/, "");
  const isBelow = (folder: string) => folder !== "/" && `${path}/`.startsWith(`${folder}/`);
  if (isBelow(root)) return posix.relative(root, path) || ".";
  return localHome && isBelow(localHome) ? `~${path.slice(localHome.length)}` : path;
}

/** Another image or user may not be able to use the same files, so each has its own. */
function defaultFile(paths: string[], { image, build, file, target, user }: RunFlags): string {
  const job = JSON.stringify([resolve("."), paths.toSorted(), image, build, file, target, user]);
  const name = createHash("sha256").update(job).digest("hex").slice(0, 24);
  return join(envPaths("shellyard", { suffix: "" }).cache, "run", `${name}.tar`);
}
