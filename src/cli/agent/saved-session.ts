import { existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import * as z from "zod";
import { newId } from "../../protocol/ids.js";
import type { Settings } from "../../settings/schema.js";
import { agentDataDirs, agentsDir } from "../../turn-log/files.js";
import { parseJson } from "../../util/json.js";
import { DAY_MS } from "../../util/time.js";
import { findId } from "../short-ids.js";

const sessionState = z.object({
  model: z.string().optional(),
  upstream: z.string().optional(),
  isLocal: z.boolean(),
  /** The project, or where local commands run. */
  folder: z.string().optional(),
  lastResponseId: z.string().optional(),
  /** The fingerprint of each of the project's files, as the folder and the container last agreed on it. */
  baseline: z.array(z.tuple([z.string(), z.string()])).optional(),
  /** Whether the model has yet to hear that its container was replaced. */
  wasReplaced: z.boolean().optional(),
});
export type SessionState = z.infer<typeof sessionState>;

const stateFile = (dir: string): string => join(dir, "session.json");
const lastUsed = (dir: string): number =>
  (existsSync(stateFile(dir)) ? statSync(stateFile(dir)) : statSync(dir, { throwIfNoEntry: false }))?.mtimeMs ?? 0;

/** What `--resume` needs, in the session's own data folder. Its id is its container's, and so the turn log's. */
export class SavedSession {
  readonly id: string;

  private constructor(
    readonly dir: string,
    readonly state: SessionState,
  ) {
    this.id = basename(dir);
  }

  static begin(dataDir: string, state: SessionState): SavedSession {
    return new SavedSession(join(agentsDir(dataDir), newId("container")), state);
  }

  /** Finds a session by its id or, with no id, the one that was last used. */
  static find(dataDir: string, given?: string): SavedSession {
    const dirs = agentDataDirs(dataDir).filter((dir) => existsSync(stateFile(dir)));
    const ids = dirs.sort((a, b) => lastUsed(b) - lastUsed(a)).map((dir) => basename(dir));
    const id = given ? findId(ids, given, "agent session", "'shellyard log' lists the sessions.") : ids[0];
    if (!id) throw new Error(`There is no session to resume in ${dataDir}. Leave out --resume to begin one.`);
    const dir = join(agentsDir(dataDir), id);
    const state = sessionState.safeParse(parseJson(readFileSync(stateFile(dir), "utf8"))).data;
    if (!state) throw new Error(`${stateFile(dir)} is damaged. Leave out --resume to begin a new session.`);
    return new SavedSession(dir, state);
  }

  save(changes: Partial<SessionState> = {}): void {
    const file = stateFile(this.dir);
    writeFileSync(`${file}.new`, JSON.stringify(Object.assign(this.state, changes)), { mode: 0o600 });
    renameSync(`${file}.new`, file);
  }

  delete(): void {
    rmSync(this.dir, { recursive: true, force: true });
  }
}

export function purgeOldSessions({ data_dir, retention_days }: Settings): void {
  const isOld = (dir: string) => lastUsed(dir) < Date.now() - retention_days * DAY_MS;
  for (const dir of agentDataDirs(data_dir).filter(isOld)) rmSync(dir, { recursive: true, force: true });
}
