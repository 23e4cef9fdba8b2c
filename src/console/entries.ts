import type { Outcome } from "../channel/messages.js";
import type { LiveFeedNotice } from "../protocol/live-feed.js";
import type { ResultDetails, TurnRecord } from "../turn-log/record.js";

export type LiveFeedEvent = TurnRecord | LiveFeedNotice;

export interface CommandEntry {
  kind: "command";
  key: string;
  time: string;
  command: string;
  stdout: string;
  stderr: string;
  isDone: boolean;
  outcome?: Outcome | undefined;
  status?: ResultDetails["status"];
}

export type Entry =
  | CommandEntry
  | { kind: "said"; key: string; time: string; speaker: string; text: string }
  | { kind: "note"; key: string; text: string; isBad: boolean };

/** What a page can hold and stay quick. The turn log has all of it. */
const MAX_ENTRIES = 1000;
const MAX_CHARACTERS = 100_000;

let lastKey = 0;

const cut = (text: string): string =>
  text.length <= MAX_CHARACTERS
    ? text
    : `${text.slice(0, MAX_CHARACTERS / 2)}\n[... not shown ...]\n${text.slice(-MAX_CHARACTERS / 2)}`;

const note = (text: string, isBad = false): Entry[] => [
  { kind: "note", key: String(++lastKey), text: cut(text), isBad },
];

const said = (time: string, speaker: string, text = ""): Entry[] =>
  text.trim() ? [{ kind: "said", key: String(++lastKey), time, speaker, text: cut(text.trim()) }] : [];

/** Entries that have not changed stay the same objects, so they are not drawn again. */
export function withEvents(before: Entry[], events: LiveFeedEvent[]): Entry[] {
  const entries = [...before];
  for (const event of events) {
    if (event.type === "caught_up" && event.omitted > 0)
      entries.unshift(...note(`${event.omitted} earlier records are left out. 'shellyard log' shows them.`));
    if (event.type !== "output" && event.type !== "result") {
      entries.push(...toEntries(event));
      continue;
    }
    const at = entries.findLastIndex(({ key }) => key === `${event.call}-${event.index}`);
    const entry = entries[at];
    if (entry?.kind !== "command" || entry.isDone) continue;
    entries[at] =
      event.type === "output"
        ? { ...entry, [event.stream]: cut(entry[event.stream] + event.text) }
        : {
            ...entry,
            // A result that was interrupted has no output of its own, so what was streamed stays.
            stdout: cut(event.stdout ?? entry.stdout),
            stderr: cut(event.stderr ?? entry.stderr),
            outcome: event.outcome,
            status: event.status,
            isDone: true,
          };
  }
  return entries.slice(-MAX_ENTRIES);
}

function toEntries(event: LiveFeedEvent): Entry[] {
  switch (event.type) {
    case "input":
      if (!event.items) return note(`A request to ${event.model} with store: false, so no text was kept.`);
      return event.items.flatMap(({ kind, text }) => (kind.startsWith("mcp_") ? [] : said(event.time, kind, text)));
    case "model_step":
      return [...said(event.time, "thinking", event.reasoning), ...said(event.time, "model", event.text)];
    case "command":
      return event.commands.map((command, index) => ({
        kind: "command",
        key: `${event.call}-${index}`,
        time: event.time,
        command: cut(command),
        stdout: "",
        stderr: "",
        isDone: false,
      }));
    case "approval": {
      const { status, by, reason, commands } = event;
      if (status === "pending") return note(`Approval asked for: ${commands.join("; ")}`);
      return note(`Call ${status}${by ? ` by ${by}` : ""}${reason ? `: ${reason}` : ""}`, status !== "approved");
    }
    case "denial":
      return note(`Denied: ${event.commands.join("; ")}. ${event.reason}`, true);
    case "network_refusal":
      return note(`The network refused ${event.domain}: ${event.reason}`, true);
    case "repair":
      return note(`The repair ${event.name} was applied.`);
    case "compaction":
      return note(`History was compacted from ${event.tokens_before} to ${event.tokens_after} tokens.`);
    case "ending":
      return event.status === "completed" ? [] : note(`Response ${event.status}. ${event.error ?? ""}`, true);
    case "container_ended":
      return note("This container has expired or was deleted.");
    default:
      return [];
  }
}
