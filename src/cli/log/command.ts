import { Command } from "commander";
import { readTurnLog, type TurnLine } from "../../turn-log/reader.js";
import { escapeJsonControls, oneLine, prefixLines } from "../../util/escape.js";
import { pluralize, shortId } from "../../util/text.js";
import { localTime, printJson, printTable } from "../print.js";
import { loadSettingsFromFlags, withSettingFlags } from "../setting-flags.js";
import { findSessions, summarizeSessions } from "./sessions.js";
import { describeFlaw, describeRecord } from "./transcript.js";

interface Flags {
  follow?: boolean;
  json?: boolean;
}

const FOREVER = new AbortController().signal;

export function logCommand(): Command {
  const command = new Command("log")
    .argument("[session]", "a session key, or the id of a container or response, or a unique beginning or end of that")
    .option("-f, --follow", "keep showing what is written; with no session, that of all")
    .option("--json", "print the list as JSON, or a session's raw lines");
  return withSettingFlags(command, ["data_dir"]).action((session: string | undefined, flags: Flags) => {
    // The reader of a pipe, such as `head`, has closed it.
    process.stdout.on("error", () => process.exit());
    const { data_dir } = loadSettingsFromFlags(flags);
    if (session !== undefined) return showSession(data_dir, session, flags);
    return flags.follow ? followAll(data_dir, flags) : list(data_dir, flags);
  });
}

async function list(dataDir: string, { json }: Flags): Promise<void> {
  const { sessions, flaws, firstFlaw } = await summarizeSessions(dataDir);
  if (json) printJson(sessions);
  else if (sessions.length === 0) console.log(`The turn log in ${dataDir} has no sessions.`);
  else {
    printTable(
      ["SESSION", "LAST ACTIVE", "TENANT", "MODEL", "COMMANDS", "BEGAN WITH"],
      sessions.map(({ session, last, tenant, model, commands, opening }) => [
        shortId(session),
        localTime(last),
        tenant,
        model ?? "-",
        String(commands),
        opening ?? "-",
      ]),
    );
  }
  if (firstFlaw) console.error(`${pluralize(flaws, "flawed line")} in the log. The first:\n${describeFlaw(firstFlaw)}`);
}

async function showSession(dataDir: string, given: string, flags: Flags): Promise<void> {
  const sessions = await findSessions(dataDir, given);
  if (!flags.json) for (const id of sessions) console.log(`Session ${oneLine(id)}`);

  const lastSessionIn = new Map<string, string | undefined>();
  for await (const line of readTurnLog(dataDir, flags.follow ? FOREVER : undefined)) {
    // A flawed line that does not name its session is shown with the one before it.
    const session = line.record?.session ?? /"session":"([^"]+)"/.exec(line.raw)?.[1] ?? lastSessionIn.get(line.file);
    lastSessionIn.set(line.file, session);
    if (session && line.record?.type === "input" && line.record.session_key === given) sessions.add(session);
    if (session && sessions.has(session)) show(line, flags);
  }
}

async function followAll(dataDir: string, flags: Flags): Promise<void> {
  console.error(`Following the turn log in ${dataDir}. Ctrl-C stops.`);
  for await (const line of readTurnLog(dataDir, FOREVER, { onlyNew: true }))
    show(line, flags, line.record && `${oneLine(shortId(line.record.session))}  `);
}

function show(line: TurnLine, { json }: Flags, label = ""): void {
  const { record, flaw, raw } = line;
  if (flaw) (json ? console.error : console.log)(describeFlaw(line));
  if (!record) return;
  const text = json ? escapeJsonControls(flaw ? JSON.stringify(record) : raw.trim()) : describeRecord(record);
  if (text) console.log(json ? text : prefixLines(text, label));
}
