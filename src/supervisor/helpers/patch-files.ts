import {
  accessSync,
  chmodSync,
  chownSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { attempt } from "../errors.js";
import type { FileChange } from "./patch-format.js";
import { applyHunks } from "./patch-hunks.js";

interface Version {
  content: Buffer;
  /** Of the file that it comes from, whose mode and owner it keeps. */
  stats: Stats | undefined;
}

/** What each path is to hold. Null is for one that is to be deleted. */
type Plan = Map<string, Version | null>;

/** Makes all of the changes or none, and returns a line about each. */
export function applyPatch(changes: FileChange[]): string[] {
  const plan: Plan = new Map();
  const summary = changes.map((change) => addToPlan(plan, change));
  applyPlan(plan);
  return summary;
}

/** Spells a path in one way, whatever links lead to its folder. */
function canonicalPath(path: string): string {
  const folder = dirname(resolve(path));
  return join(existsSync(folder) ? realpathSync(folder) : canonicalPath(folder), basename(resolve(path)));
}

/** A link to a file is written through. Deleting or moving it removes only the link. */
const targetOf = (plan: Plan, path: string): string =>
  plan.has(canonicalPath(path)) || !existsSync(path) ? canonicalPath(path) : realpathSync(path);

function read(plan: Plan, path: string): Version | undefined {
  const planned = plan.get(targetOf(plan, path));
  if (planned !== undefined) return planned ?? undefined;
  if (!existsSync(path)) return undefined;
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error(`${path} is not a regular file. Nothing was changed.`);
  return { content: readFileSync(path), stats };
}

function addToPlan(plan: Plan, change: FileChange): string {
  const { path } = change;
  const current = read(plan, path);
  if (change.type === "add") {
    if (plan.get(targetOf(plan, path))) throw new Error(`The patch writes ${path} twice. Nothing was changed.`);
    const content = Buffer.from(change.lines.map((line) => `${line}\n`).join(""));
    plan.set(targetOf(plan, path), { content, stats: current?.stats });
    return `${current ? "M" : "A"} ${path}`;
  }
  if (!current) throw new Error(`${path} does not exist in ${process.cwd()}. Nothing was changed.`);
  if (change.type === "delete") {
    plan.set(canonicalPath(path), null);
    return `D ${path}`;
  }

  const { moveTo = path, hunks } = change;
  const updated = { ...current, content: applyHunks(path, current.content, hunks) };
  if (canonicalPath(moveTo) !== canonicalPath(path)) {
    if (read(plan, moveTo)) throw new Error(`${moveTo} exists already. Delete it first. Nothing was changed.`);
    plan.set(canonicalPath(path), null);
  }
  plan.set(targetOf(plan, moveTo), updated);
  return `M ${moveTo}`;
}

/** Each new version is first written beside its place, so a full disk or a lack of rights leaves every file as it was. */
function applyPlan(plan: Plan): void {
  const made: string[] = [];
  const commits: (() => void)[] = [];
  try {
    for (const [path, version] of plan) {
      const exists = lstatSync(path, { throwIfNoEntry: false });
      if (!version) {
        if (exists) accessSync(dirname(path), constants.W_OK);
        commits.push(() => rmSync(path, { force: true }));
        continue;
      }
      if (exists?.isFile()) accessSync(path, constants.W_OK);
      const draft = join(dirname(path), `.apply-patch-${process.pid}-${commits.length}`);
      made.push(mkdirSync(dirname(path), { recursive: true }) ?? draft);
      write(draft, version);
      commits.push(() => (exists?.isFile() && exists.nlink > 1 ? overwrite(path, draft) : renameSync(draft, path)));
    }
    const folder = [...plan.keys()].find((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
    if (folder) throw new Error(`${folder} cannot be both a file and a folder`);
  } catch (error) {
    for (const path of made) attempt(() => rmSync(path, { recursive: true }));
    throw new Error(`${(error as Error).message}. Nothing was changed.`);
  }
  for (const commit of commits) commit();
}

function write(path: string, { content, stats }: Version): void {
  writeFileSync(path, content, { flag: "wx" });
  if (!stats) return;
  attempt(() => chownSync(path, stats.uid, stats.gid));
  chmodSync(path, stats.mode);
}

/** A rename would part the file from its other names. */
function overwrite(path: string, draft: string): void {
  const content = readFileSync(draft);
  rmSync(draft);
  writeFileSync(path, content);
}
