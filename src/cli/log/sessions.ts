import { readTurnLog, type TurnLine } from "../../turn-log/reader.js";
import type { TurnRecord } from "../../turn-log/record.js";
import { findId, fitsId } from "../short-ids.js";

export interface SessionSummary {
  session: string;
  tenant: string;
  first: string;
  last: string;
  model: string | null;
  commands: number;
  /** The beginning of its first request or command. */
  opening: string | null;
}

const OPENING_LENGTH = 50;

/** Lists the sessions, with the most recently active last. */
export async function summarizeSessions(dataDir: string) {
  const byId = new Map<string, SessionSummary>();
  let flaws = 0;
  let firstFlaw: TurnLine | undefined;
  for await (const line of readTurnLog(dataDir)) {
    if (line.flaw && flaws++ === 0) firstFlaw = line;
    if (!line.record) continue;
    const { session, tenant, time } = line.record;
    const blank = { session, tenant: String(tenant ?? "-"), first: time, last: time };
    const summary = byId.get(session) ?? { ...blank, model: null, commands: 0, opening: null };
    byId.set(session, summary);
    add(summary, line.record);
  }
  return { sessions: [...byId.values()].sort((a, b) => (a.last < b.last ? -1 : 1)), flaws, firstFlaw };
}

/** A session key leads to several sessions if its container was replaced. A response's id leads to the one that it is in. */
export async function findSessions(dataDir: string, given: string): Promise<Set<string>> {
  const keyed = new Set<string>();
  const ids = new Set<string>();
  const byResponse = new Map<string, string>();
  for await (const { record } of readTurnLog(dataDir)) {
    if (!record) continue;
    const { session, response } = record;
    ids.add(session);
    if (record.type === "input" && record.session_key === given) keyed.add(session);
    if (typeof response === "string" && fitsId(response, given)) byResponse.set(response, session);
  }
  if (keyed.size > 0 && !ids.has(given)) return keyed;
  // A short id means a session if it can, and only otherwise a response.
  const candidates = [...ids].some((id) => fitsId(id, given)) ? [...ids] : [...byResponse.keys()];
  const id = findId(
    candidates,
    given,
    "session",
    "Nor is that a session key or a response's id. 'shellyard log' lists them.",
  );
  return new Set([ids.has(id) ? id : (byResponse.get(id) ?? id)]);
}

/** Checks each field, because the log's reader guarantees only a record's type, session and time. */
function add(summary: SessionSummary, record: TurnRecord): void {
  summary.last = record.time;
  if (record.type === "input") {
    if (typeof record.model === "string") summary.model = record.model;
    if (Array.isArray(record.items))
      summary.opening ??= excerpt(record.items.findLast((item) => item?.kind === "user")?.text);
  } else if (record.type === "command" && Array.isArray(record.commands)) {
    summary.commands += record.commands.length;
    summary.opening ??= excerpt(`$ ${record.commands[0]}`);
  }
}

function excerpt(text: unknown): string | null {
  if (typeof text !== "string") return null;
  const characters = [...text.slice(0, 1000).trim().replace(/\s+/g, " ")];
  return characters.slice(0, OPENING_LENGTH).join("") + (characters.length > OPENING_LENGTH ? "…" : "");
}
