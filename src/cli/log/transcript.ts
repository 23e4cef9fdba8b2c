import type { TurnLine } from "../../turn-log/reader.js";
import type { TurnRecord } from "../../turn-log/record.js";
import { escapeControlCharacters, oneLine, prefixLines, showCommand } from "../../util/escape.js";
import { describeFailure, localTime } from "../print.js";

type Entry = string | false | null | undefined;

const MAX_FLAW_LENGTH = 200;

export const describeFlaw = ({ flaw, file, number, raw }: TurnLine): string =>
  oneLine(`[${flaw === "torn" ? "torn line" : "noise"} at ${file}:${number}] ${raw.slice(0, MAX_FLAW_LENGTH)}`);

/** A record of a type or a shape that this version does not know is shown as its JSON. */
export function describeRecord(record: TurnRecord): string {
  try {
    return toEntries(record).filter(Boolean).join("\n");
  } catch {
    return oneLine(`[${record.type}] ${JSON.stringify(record)}`);
  }
}

const said = (speaker: string, text: string | undefined): Entry =>
  text?.trim() && prefixLines(escapeControlCharacters(text.trim()), `${oneLine(speaker)}: `, "    ");

const printed = (gutter: string, text: string | undefined): Entry =>
  text && prefixLines(escapeControlCharacters(text).replace(/\n$/, ""), gutter);

const note = (...parts: Entry[]): string => oneLine(`[${parts.filter(Boolean).join("")}]`);

const notRun = (commands: string[]): string[] => commands.map((command) => prefixLines(showCommand(command), "    "));

function toEntries(record: TurnRecord): Entry[] {
  switch (record.type) {
    case "input": {
      // The approval's own record tells of the answer.
      const items = record.items?.filter(({ kind }) => kind !== "mcp_approval_response");
      if (items?.length === 0 && record.items?.length) return [];
      return [
        `\n${oneLine(`── ${localTime(record.time)}, ${record.model}, key ${record.key} ──`)}`,
        said("instructions", record.instructions),
        ...(items?.map(({ kind, text }) => said(kind, text)) ?? [note("store: false, so no text was kept")]),
      ];
    }
    case "model_step":
      return [
        said("thinking", record.reasoning),
        said("model", record.text),
        ...(record.calls ?? []).map((call) => call.name !== "shell" && said(`calls ${call.name}`, call.arguments)),
      ];
    case "repair":
      return [note(`repair: ${record.name}`), said("model wrote", record.original)];
    case "approval":
      if (record.status === "pending") return [note("approval asked"), ...notRun(record.commands)];
      return [note(record.status, record.by && ` by ${record.by}`, record.reason && `: ${record.reason}`)];
    case "denial":
      return [note(`denied: ${record.reason}`), ...notRun(record.commands)];
    case "command":
      return [
        !record.response && note(`${localTime(record.time)}, ${record.tool}, key ${record.key}`),
        record.via === "process" && note(record.call, record.interactive && `, with input by ${record.interactive}`),
        record.user && note(`as ${record.user}`),
        record.cwd && note(`in ${record.cwd}`),
        ...Object.entries({ ...record.container_env, ...record.env }).map(([name, value]) =>
          note(`with ${name}=${value}`),
        ),
        ...record.commands.map(showCommand),
        printed("  < ", record.stdin),
      ];
    case "result": {
      const failure = record.status?.replace("_", " ") ?? (record.outcome && describeFailure(record.outcome));
      return [
        printed("  < ", record.stdin),
        printed("  | ", record.stdout),
        printed("  ! ", record.stderr),
        failure && `  ${note(failure)}`,
      ];
    }
    case "process_ending":
      return [note(`the process ${record.call} ended: ${describeFailure(record.outcome) ?? "exit code 0"}`)];
    case "network_refusal":
      return [note(`network refused ${record.domain}: ${record.reason}`)];
    case "compaction":
      return [note(`history compacted from ${record.tokens_before} to ${record.tokens_after} tokens`)];
    case "ending":
      return [record.status !== "completed" && note(record.status, record.error && `: ${record.error}`)];
    default:
      throw new TypeError("unknown record");
  }
}
