import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { escapeControlCharacters } from "../../util/escape.js";
import { Empty, Problem } from "../notices.js";
import { CommandView } from "./command-view.js";
import type { Entry } from "./entries.js";
import { StampView } from "./stamp.js";
import type { TranscriptState } from "./use-transcript.js";

const NEAR_END_PX = 40;

/** It follows the end, unless the reader has scrolled away from there. */
export function Transcript({ id, entries, error, isRunning }: TranscriptState & { id: string; isRunning: boolean }) {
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
          <EntryView key={entry.id} entry={entry} containerId={id} isRunning={isRunning} />
        ))}
        {entries?.length === 0 && <Empty title="Nothing has run here yet" />}
        {!entries && !error && <Empty title="Reading the turn log…" />}
      </div>
    </>
  );
}

function EntryView({ entry, containerId, isRunning }: { entry: Entry; containerId: string; isRunning: boolean }) {
  return useMemo(() => {
    if (entry.kind === "command") return <CommandView entry={entry} containerId={containerId} isRunning={isRunning} />;
    const text = escapeControlCharacters(entry.text);
    if (entry.kind === "note")
      return (
        <p class={entry.isBad ? "note bad" : "note"}>
          <StampView {...entry} />
          {text}
        </p>
      );
    return (
      <div class="said">
        <span class="speaker">{entry.speaker}</span>
        <p>
          <StampView {...entry} />
          {text}
        </p>
      </div>
    );
  }, [entry, containerId, isRunning]);
}
