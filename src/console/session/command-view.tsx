import { escapeInvisibleCharacters, prefixLines, showCommand } from "../../util/escape.js";
import { useAction, useApi } from "../hooks.js";
import { Problem } from "../notices.js";
import type { CommandEntry } from "./entries.js";
import { StampView } from "./stamp.js";
import { asOnTerminal } from "./terminal-text.js";

interface Props {
  entry: CommandEntry;
  containerId: string;
  /** False once the container is parked or has ended, and its processes with it. */
  isRunning: boolean;
}

export function CommandView({ entry, containerId, isRunning }: Props) {
  const { command, language, tails, call, via, cwd, user, interactive, progress, result } = entry;
  const api = useApi();
  const stopping = useAction();
  const isProcess = via === "process";
  const canStop = isRunning && (isProcess ? result?.status === "started" : progress === "running" && via !== "service");
  const stop = () =>
    isProcess
      ? api.json("DELETE", `/containers/${containerId}/processes/${call}`)
      : api.json("POST", `/containers/${containerId}/calls/${call}/stop`);
  const { words, tone } = describeState(entry, isRunning);
  const kind = interactive === "terminal" ? "a terminal" : isProcess ? "a process" : via === "service" && "the service";
  const absence = explainNoOutput(entry);

  return (
    <div class="command">
      <div class="bar">
        <div class="grows">
          <StampView
            {...entry}
            role={entry.isByModel ? "a model, with the" : "sent directly by the"}
            details={[kind, user && `as ${user}`, cwd && `in ${cwd}`].filter((detail) => typeof detail === "string")}
          />
          <pre>{language ? prefixLines(escapeInvisibleCharacters(command), ">>> ", "... ") : showCommand(command)}</pre>
        </div>
        <span class={`badge ${tone}`}>{words}</span>
        {canStop && (
          <button type="button" class="danger" disabled={stopping.isBusy} onClick={() => stopping.perform(stop)}>
            Stop
          </button>
        )}
      </div>
      <Problem message={stopping.error} />
      {(["stdout", "stderr"] as const).map(
        (stream) =>
          entry[stream] && (
            <pre key={stream} class={stream}>
              {asOnTerminal(entry[stream] + (tails?.[stream] ? `[the latest lines]\n${tails[stream]}` : ""))}
            </pre>
          ),
      )}
      {absence && <p class="faint">{absence}</p>}
    </div>
  );
}

function describeState(
  { progress, result, language }: CommandEntry,
  isRunning: boolean,
): { words: string; tone: string } {
  if (!result) return { words: progress, tone: "" };
  const { status, outcome } = result;
  if (status === "started") return { words: isRunning ? "started" : "no longer running", tone: "" };
  if (status) return { words: status.replace("_", " "), tone: "bad" };
  // A remote tool has no exit code.
  if (!outcome) return { words: "returned", tone: "" };
  if (outcome.type === "timeout") return { words: "timed out", tone: "bad" };
  const code = outcome.exit_code;
  if (code === -1) return { words: "interrupted", tone: "bad" };
  const words = language ? (code === 0 ? "succeeded" : "failed") : `exit ${code}`;
  return { words, tone: code === 0 ? "good" : "bad" };
}

/** An empty space would say that the command printed nothing. */
function explainNoOutput({ via, isByModel, result }: CommandEntry): string | undefined {
  if (via === "raw_exec") return "Its output goes straight to its caller, and is not logged.";
  if (via === "process" || via === "service") return "Its output stays in the container, and is not logged.";
  if (!result || result.hasOutput || result.status) return undefined;
  return isByModel ? "Its response has store: false, so its output was not logged." : "Its output was not logged.";
}
