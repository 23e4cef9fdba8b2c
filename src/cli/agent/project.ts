import { realpathSync } from "node:fs";
import { join } from "node:path";
import { IgnoreRules } from "../../client/files/ignore-rules.js";
import { packFolder } from "../../client/files/pack-folder.js";
import { type FolderEntry, walkFolder } from "../../client/files/walk-folder.js";
import { copyProjectIn, readProject } from "../../containers/files/archives.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { formatSize } from "../../protocol/common.js";
import { WORK_DIR } from "../../sandbox/runtime.js";
import type { Settings } from "../../settings/schema.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { pluralize } from "../../util/text.js";
import { type Change, type Comparison, compare, updateBaseline } from "./changes.js";
import { fingerprint, fingerprintVersion, ProjectFolder } from "./project-folder.js";
import type { SavedSession } from "./saved-session.js";

/** The user's folder, and its copy in the container. */
export class Project {
  private readonly folder: ProjectFolder;
  private baseline: Map<string, string>;

  /** `secretFiles` are Shellyard's own files and folders, which hold keys. */
  constructor(
    readonly root: string,
    private readonly saved: SavedSession,
    private readonly settings: Settings,
    private readonly secretFiles: string[],
  ) {
    this.folder = new ProjectFolder(root);
    this.baseline = new Map(saved.state.baseline);
  }

  /** Resolves with how much was copied, in words. */
  async copyIn(container: RunningContainer, signal: AbortSignal): Promise<string> {
    const { max_disk } = this.settings;
    const entries: FolderEntry[] = [];
    let bytes = 0;
    const baseline = new Map<string, string>();
    try {
      for await (const entry of walkFolder(this.rules())) {
        signal.throwIfAborted();
        entries.push(entry);
        bytes += entry.bytes;
        if (bytes > max_disk) throw new Error(`it is over the container's disk of ${formatSize(max_disk)} (max_disk)`);
      }
      const archive = packFolder(this.root, entries, (path, kind, sha256) =>
        baseline.set(path, fingerprint(kind, sha256)),
      );
      await copyProjectIn(container, archive, signal);
    } catch (error) {
      signal.throwIfAborted();
      throw new Error(`${this.root} cannot be copied in: ${messageOf(error)}. What .gitignore names is left out.`);
    }
    this.baseline = baseline;
    this.save();
    return `${pluralize(baseline.size, "file")}, ${formatSize(bytes)}`;
  }

  async compare(container: RunningContainer, signal: AbortSignal): Promise<Comparison> {
    const { folder, baseline, settings } = this;
    // Tar pads each file, and spells out sparse ones and hard links.
    const limits = { maxBytes: settings.max_file_size, maxArchiveBytes: 2 * settings.max_disk };
    try {
      const comparison = await readProject(container, signal, (archive) =>
        compare(archive, { folder, baseline, rules: this.rules(), ...limits }),
      );
      this.save();
      return comparison;
    } catch (error) {
      if (codeOf(error) !== "ERR_HTTP2_STREAM_ERROR") throw error;
      throw new Error(`Some of the container's files cannot be read. Have it run: chmod -R u+rX ${WORK_DIR}`);
    }
  }

  /** Throws the reason if it cannot be done. */
  apply({ path, ours, theirs }: Change): void {
    if (fingerprintVersion(this.folder.read(path)) !== fingerprintVersion(ours))
      throw new Error("you changed it during the review");
    if (theirs) this.folder.write(path, theirs);
    else this.folder.delete(path);
    updateBaseline(this.baseline, path, fingerprintVersion(theirs));
  }

  save(): void {
    this.saved.save({ baseline: [...this.baseline] });
  }

  /** Read afresh each time, as the user may have added a rule. */
  private rules(): IgnoreRules {
    const secrets = this.secretFiles.map((path) => realpathSync(path));
    return new IgnoreRules(this.root, [...secrets, join(this.root, "shellyard.yaml")]);
  }
}
