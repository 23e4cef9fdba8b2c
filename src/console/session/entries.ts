import type { LiveFeedNotice } from "../../protocol/watching.js";
import type { CommandDetails, ResultDetails, TurnRecord } from "../../turn-log/record.js";

export type LiveFeedEvent = TurnRecord | LiveFeedNotice;

/** When something happened, and in which key's name. */
export interface Stamp {
  time?: string | undefined;
  keyName?: string | undefined;
}

export interface CommandEntry
  extends Stamp,
    Pick<CommandDetails, "call" | "via" | "language" | "interactive" | "cwd" | "user"> {
  kind: "command";
  id: string;
  command: string;
  isByModel: boolean;
  stdout: string;
  stderr: string;
  /** The latest lines, while it runs and has printed more than is streamed. */
  tails?: { stdout?: string; stderr?: string } | undefined;
  /** The commands of a call run in turn. */
  progress: "queued" | "running" | "over";
  result?: Pick<ResultDetails, "outcome" | "status"> & { hasOutput: boolean };
}

export type Entry =
  | CommandEntry
  | (Stamp & { kind: "said"; id: string; speaker: string; text: string })
  | (Stamp & { kind: "note"; id: string; text: string; isBad: boolean });

/** What a page can hold and stay quick. The turn log has all of it. */
const MAX_ENTRIES = 1000;
const MAX_CHARACTERS = 100_000;

let lastId = 0;

const cut = (text: string): string =>
  text.length <= MAX_CHARACTERS
    ? text
    : `${text.slice(0, MAX_CHARACTERS / 2)}\n[... not shown ...]\n${text.slice(-MAX_CHARACTERS / 2)}`;

const note = (stamp: Stamp, text: string, isBad = false): Entry[] => [
  { ...stamp, kind: "note", id: String(++lastId), text: cut(text), isBad },
];

const said = (stamp: Stamp, speaker: string, text = ""): Entry[] =>
  text.trim() ? [{ ...stamp, kind: "said", id: String(++lastId), speaker, text: cut(text.trim()) }] : [];

/** Entries that have not changed stay the same objects, so they are not drawn again. */
export function withEvents(before: Entry[], events: LiveFeedEvent[]): Entry[] {
  let entries = [...before];
  const change = (call: string, index: number, update: (entry: CommandEntry) => Partial<CommandEntry>) => {
    const at = entries.findLastIndex(({ id }) => id === `${call}-${index}`);
    const entry = entries[at];
    if (entry?.kind === "command") entries[at] = { ...entry, ...update(entry) };
  };

  for (const event of events) {
    switch (event.type) {
      case "output":
        change(event.call, event.index, (entry) =>
          entry.result ? {} : { [event.stream]: cut(entry[event.stream] + event.text) },
        );
        break;
      case "output_tail":
        change(event.call, event.index, ({ result, tails }) =>
          result ? {} : { tails: { ...tails, [event.stream]: event.text } },
        );
        break;
      case "result":
        change(event.call, event.index, (entry) => ({
          // A result that was interrupted has no output of its own, so what was streamed stays.
          stdout: cut(event.stdout ?? entry.stdout),
          stderr: cut(event.stderr ?? entry.stderr),
          tails: event.stdout === undefined ? entry.tails : undefined,
          progress: "over",
          result: { outcome: event.outcome, status: event.status, hasOutput: event.stdout !== undefined },
        }));
        change(event.call, event.index + 1, () => ({ progress: "running", time: event.time }));
        break;
      case "process_ending":
        change(event.call, 0, () => ({ result: { outcome: event.outcome, hasOutput: false } }));
        break;
      case "caught_up":
        // A release whose records have no `via` wrote no result for a command that was cut off.
        entries = giveUpOn(entries, ({ via }) => via === undefined);
        if (event.omitted > 0)
          entries.unshift(...note({}, `${event.omitted} earlier records are left out. 'shellyard log' shows them.`));
        break;
      case "container_ended":
        entries = [
          ...giveUpOn(entries, () => true),
          ...note({}, event.container.ending ?? "The container has ended.", true),
        ];
        break;
      default:
        entries.push(...toEntries(event));
    }
  }
  return entries.slice(-MAX_ENTRIES);
}

/** Ends the commands for which no result will come. */
const giveUpOn = (entries: Entry[], matches: (entry: CommandEntry) => boolean): Entry[] =>
  entries.map((entry) => {
    if (entry.kind !== "command" || entry.result || !matches(entry)) return entry;
    const status = entry.progress === "queued" ? "not_run" : "interrupted";
    return { ...entry, progress: "over", result: { status, hasOutput: false } };
  });

function toEntries(record: TurnRecord): Entry[] {
  const stamp = { time: record.time, keyName: record.key };
  switch (record.type) {
    case "input":
      if (!record.items) return note(stamp, `A request to ${record.model} with store: false, so no text was kept.`);
      return record.items.flatMap(({ kind, text }) => (kind.startsWith("mcp_") ? [] : said(stamp, kind, text)));
    case "model_step":
      return [...said(stamp, "thinking", record.reasoning), ...said(stamp, "model", record.text)];
    case "command": {
      const { call, via, language, interactive, cwd, user } = record;
      const isByModel = record.response !== undefined || via === "mcp";
      return record.commands.map((command, index) => ({
        ...{ ...stamp, call, via, language, interactive, cwd, user, isByModel },
        kind: "command",
        id: `${call}-${index}`,
        command: cut(command),
        stdout: "",
        stderr: "",
        progress: index === 0 ? "running" : "queued",
      }));
    }
    case "approval": {
      const { status, by, reason, commands } = record;
      if (status === "pending") return note(stamp, `Approval asked for: ${commands.join("; ")}`);
      const text = `Call ${status}${by ? ` by ${by}` : ""}${reason ? `: ${reason}` : ""}`;
      return note({ ...stamp, keyName: by ?? record.key }, text, status !== "approved");
    }
    case "denial":
      return note(stamp, `Denied: ${record.commands.join("; ")}. ${record.reason}`, true);
    case "network_refusal":
      return note(stamp, `The network refused ${record.domain}: ${record.reason}`, true);
    case "repair":
      return note(stamp, `The repair ${record.name} was applied.`);
    case "compaction":
      return note(stamp, `History was compacted from ${record.tokens_before} to ${record.tokens_after} tokens.`);
    case "ending":
      return record.status === "completed" ? [] : note(stamp, `Response ${record.status}. ${record.error ?? ""}`, true);
    default:
      return [];
  }
}
