import { realpathSync, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Settings } from "../../settings/schema.js";
import { loadSettingsFromFlags } from "../setting-flags.js";
import { hostEnvironment } from "./host-environment.js";
import { SavedSession } from "./saved-session.js";
import { chooseModel, withUpstream } from "./upstream.js";

export interface AgentFlags {
  config?: string;
  upstream?: string;
  model?: string;
  project?: string;
  resume?: string | true;
  yes?: boolean;
  diff?: boolean;
  apply?: boolean;
  local?: boolean;
  acknowledgeUnsafe?: boolean;
}

/** All that can be decided, or refused, before anything starts. */
export interface Plan {
  task: string | undefined;
  model: string;
  /** The settings, with the data folder that all sessions share. */
  settings: Settings;
  saved: SavedSession;
  /** Only for `--local`. */
  host: { workDir: string; env: Record<string, string> } | undefined;
  asks: boolean;
}

const LIKE_AN_ID = /^(cntr_[0-9a-f]*|[0-9a-f]+)$/;

export async function makePlan(words: string[], flags: AgentFlags): Promise<Plan> {
  checkFlags(flags);
  const given = loadSettingsFromFlags(flags);
  // In `--resume "go on"`, the flag has taken the task.
  const afterResume = typeof flags.resume === "string" ? flags.resume : undefined;
  const id = afterResume && LIKE_AN_ID.test(afterResume) ? afterResume : undefined;
  const typed = [...(afterResume && !id ? [afterResume] : []), ...words].join(" ").trim();

  const saved = flags.resume === undefined ? begin(given, flags) : resume(given, flags, id);
  const { state } = saved;
  if ((flags.diff || flags.apply) && (!state.folder || state.isLocal))
    throw new Error("--diff and --apply are for a folder that is copied in: give --project DIR, without --local.");

  const upstream = flags.upstream ?? state.upstream;
  const settings = withUpstream(given, upstream, process.env);
  const onlyReviews = !typed && flags.resume !== undefined && (flags.diff || flags.apply);
  const model =
    onlyReviews && state.model ? state.model : await chooseModel(settings, flags.model ?? state.model ?? given.model);
  // A URL's user or query may be a key, which is never stored.
  Object.assign(state, { model, upstream: upstream && /[@?]/.test(upstream) ? undefined : upstream });

  const task = typed || (onlyReviews || process.stdin.isTTY ? undefined : (await text(process.stdin)).trim());
  const canPrompt = process.stdin.isTTY && process.stderr.isTTY && !flags.diff && !flags.apply;
  if (!task && !onlyReviews && !canPrompt)
    throw new Error('Give the task as an argument or on stdin: shellyard agent "task".');

  const workDir = state.isLocal ? state.folder : undefined;
  const host = workDir ? { workDir, env: hostEnvironment(process.env, given, settings) } : undefined;
  return { task, model, settings, saved, host, asks: !(host ? flags.acknowledgeUnsafe : flags.yes) };
}

function checkFlags({ local, yes, acknowledgeUnsafe }: AgentFlags): void {
  if (acknowledgeUnsafe && !local)
    throw new Error("--acknowledge-unsafe goes with --local. In a container, --yes asks nothing.");
  if (local && yes && !acknowledgeUnsafe)
    throw new Error("--yes is for a container. To run commands on this machine unasked, give --acknowledge-unsafe.");
  if (local && process.platform === "win32") throw new Error("--local needs a POSIX shell. Use WSL, or a container.");
}

function begin({ data_dir }: Settings, { local = false, project }: AgentFlags): SavedSession {
  const folder = project ?? (local ? "." : undefined);
  return SavedSession.begin(data_dir, {
    isLocal: local,
    folder: folder === undefined ? undefined : realFolder(folder),
  });
}

function resume({ data_dir }: Settings, { local = false, project }: AgentFlags, id: string | undefined): SavedSession {
  const saved = SavedSession.find(data_dir, id);
  const { isLocal, folder } = saved.state;
  if (isLocal !== local) {
    throw new Error(
      isLocal
        ? "That session ran on this machine. Add --local to go on with it."
        : "That session ran in a container. Leave out --local.",
    );
  }
  if (project !== undefined && realFolder(project) !== folder)
    throw new Error(`That session works on ${folder ?? "no folder"}. Leave out --project, or --resume.`);
  if (folder) realFolder(folder);
  return saved;
}

function realFolder(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`The project '${path}' is not a folder.`);
  return realpathSync(path);
}
