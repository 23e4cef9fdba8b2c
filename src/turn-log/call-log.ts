import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { UNKNOWN_OUTCOME } from "../channel/messages.js";
import { errors, toApiError } from "../protocol/errors.js";
import { randomHex } from "../protocol/ids.js";
import { parseJson } from "../util/json.js";
import type { CommandDetails, LogTurn, ResultDetails, TurnScope } from "./record.js";
import type { TurnLog } from "./writer.js";

/** The first line of a marker file. A byte follows it for each result that has been logged. */
interface Marker {
  scope: TurnScope;
  call: string;
  commandCount: number;
}

/**
 * Makes sure that every `command` record gets a `result` for each of its commands. A call that is open has a marker
 * file, so that if this server is killed, the next one can write the missing results.
 */
export class CallLogs {
  private readonly dir: string;

  constructor(
    private readonly turnLog: TurnLog,
    dataDir: string,
    private readonly serverId: string,
  ) {
    this.dir = join(dataDir, "open-calls");
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
  }

  /** Writes the `command` record. The caller must close what is returned. */
  open(scope: TurnScope, details: CommandDetails, { keepsOutput = true } = {}): CallLog {
    const log = this.turnLog.for(scope);
    const marker = { scope, call: details.call, commandCount: details.commands.length };
    const markerFile = this.newMarkerFile();
    log({ type: "command", ...details });
    ignoringFailure(() => writeFileSync(markerFile, `${JSON.stringify(marker)}\n`, { mode: 0o600 }));
    return new CallLog(log, marker, markerFile, keepsOutput);
  }

  /** The calls that are open, each with the id of the server that runs it. */
  listOpen(): { name: string; owner: string }[] {
    // It is made again if an operator has removed it.
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    return readdirSync(this.dir).map((name) => ({ name, owner: name.split("-")[0] ?? "" }));
  }

  /** Writes the missing results of a call whose server has died. */
  closeOrphan(name: string): void {
    const markerFile = this.newMarkerFile();
    // Of several servers that find the orphan, only one can rename it.
    if (!ignoringFailure(() => renameSync(join(this.dir, name), markerFile))) return;

    const [json = "", logged = ""] = readFileSync(markerFile, "utf8").split("\n");
    const marker = parseJson(json) as Marker | undefined;
    if (!marker) return void rmSync(markerFile);
    const call = new CallLog(this.turnLog.for(marker.scope), marker, markerFile, false, logged.length);
    call.markStarted();
    call.close(errors.cutOff());
  }

  private newMarkerFile(): string {
    return join(this.dir, `${this.serverId}-${randomHex(12)}`);
  }
}

/** Logs the results of one call's commands, in order. */
export class CallLog {
  private hasStarted = false;

  constructor(
    private readonly log: LogTurn,
    private readonly marker: Marker,
    private readonly markerFile: string,
    private readonly keepsOutput: boolean,
    private nextIndex = 0,
  ) {}

  /** Call it when the next command starts. If that gets no result, it was "interrupted" rather than "not run". */
  markStarted(): void {
    this.hasStarted = true;
  }

  result({ stdout, stderr, ...details }: ResultDetails): void {
    const { call, commandCount } = this.marker;
    this.log({ type: "result", call, index: this.nextIndex, ...details, ...(this.keepsOutput && { stdout, stderr }) });
    this.hasStarted = false;
    if (++this.nextIndex < commandCount) ignoringFailure(() => appendFileSync(this.markerFile, "."));
    else ignoringFailure(() => unlinkSync(this.markerFile));
  }

  /** Runs the call, and closes the log however that ends. */
  async closeAfter<Result>(run: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    try {
      const result = await run();
      this.close(signal.reason);
      return result;
    } catch (error) {
      this.close(signal.reason ?? error);
      throw error;
    }
  }

  /** Writes a result for each command that has none. It never throws, so it cannot hide why the call ended. */
  close(cause?: unknown, details: ResultDetails = {}): void {
    // OpenAI's 404s have no code. Here one means that the container was deleted.
    const error = cause === undefined ? undefined : (toApiError(cause).code ?? "not_found");
    ignoringFailure(() => {
      while (this.nextIndex < this.marker.commandCount)
        this.result({
          ...details,
          status: this.hasStarted ? "interrupted" : "not_run",
          error,
          outcome: UNKNOWN_OUTCOME,
        });
    });
  }
}

/** Returns whether the write succeeded. A full disk must not stop the command that would free it. */
function ignoringFailure(write: () => void): boolean {
  try {
    write();
    return true;
  } catch {
    return false;
  }
}
