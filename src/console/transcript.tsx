import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { escapeControlCharacters, showCommand } from "../util/escape.js";
import type { CommandEntry, Entry } from "./entries.js";
import { formatTime } from "./format.js";
import { Empty, Problem } from "./notices.js";
import type { TranscriptState } from "./use-transcript.js";

const NEAR_END_PX = 40;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours begin with an escape
const COLOURS = /\u001b\[[\d;]*m/g;

/** It follows the end, unless the reader has scrolled away from there. */
export function Transcript({ entries, error }: TranscriptState) {
  const pane = useRef<HTMLDivElement>(null);
  const followsEnd = useRef(true);
  useLayoutEffect(() => {
    if (followsEnd.current) pane.current?.scrollTo({ top: pane.current.scrollHeight });
  }, [entries]);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: HTMLElement }) => {
    followsEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  };

  return (
    <>
      <Problem message={error} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="pane" role="log" aria-label="Transcript" tabIndex={0} ref={pane} onScroll={onScroll}>
        {entries?.map((entry) => (
          <EntryView key={entry.key} entry={entry} />
        ))}
        {entries?.length === 0 && <Empty title="Nothing has run here yet">Type a command below.</Empty>}
        {!entries && !error && <Empty title="Reading the turn log…" />}
      </div>
    </>
  );
}

function EntryView({ entry }: { entry: Entry }) {
  return useMemo(() => {
    if (entry.kind === "command") return <Command {...entry} />;
    if (entry.kind === "note")
      return <p class={entry.isBad ? "note bad" : "note"}>{escapeControlCharacters(entry.text)}</p>;
    return (
      <div class="said" title={formatTime(entry.time)}>
        <span class="speaker">{entry.speaker}</span>
        <p>{escapeControlCharacters(entry.text)}</p>
      </div>
    );
  }, [entry]);
}

function Command({ command, stdout, stderr, outcome, status, isDone, time }: CommandEntry) {
  const code = outcome?.type === "exit" ? outcome.exit_code : undefined;
  const ending = !outcome ? "done" : code === undefined ? "timed out" : code === -1 ? "unknown" : `exit ${code}`;
  const tone = !outcome ? "" : code === 0 ? "good" : "bad";
  return (
    <div class="command">
      <div class="bar">
        <pre>{showCommand(command)}</pre>
        <time class="faint">{formatTime(time)}</time>
        <span class={`badge ${tone}`}>{isDone ? (status?.replace("_", " ") ?? ending) : "no result yet"}</span>
      </div>
      {stdout && <pre class="stdout">{escapeControlCharacters(stdout.replace(COLOURS, ""))}</pre>}
      {stderr && <pre class="stderr">{escapeControlCharacters(stderr.replace(COLOURS, ""))}</pre>}
    </div>
  );
}
