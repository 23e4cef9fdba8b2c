import { useEffect, useState } from "preact/hooks";
import { RequestFailed } from "./api.js";
import { type Entry, type LiveFeedEvent, withEvents } from "./entries.js";
import { useApi, usePageVisible } from "./hooks.js";

const RECONNECT_MS = 2000;

export interface TranscriptState {
  /** Absent until the earlier records have come. */
  entries?: Entry[];
  /** Counts the results so far, each of which may have changed the files. */
  results: number;
  hasEnded?: boolean;
  error?: string | undefined;
}

/** Follows a container's transcript. After a lost connection it starts over, so nothing is shown twice. */
export function useTranscript(id: string): TranscriptState {
  const api = useApi();
  const isVisible = usePageVisible();
  const [state, setState] = useState<TranscriptState>({ results: 0 });

  useEffect(() => {
    if (!isVisible) return;
    const following = new AbortController();
    let timer: number | undefined;

    async function follow() {
      let [entries, results, isCaughtUp] = [[] as Entry[], 0, false];
      try {
        for await (const events of api.events<LiveFeedEvent>(`/containers/${id}/transcript`, following.signal)) {
          entries = withEvents(entries, events);
          results += events.filter(({ type }) => type === "result").length;
          isCaughtUp ||= events.some(({ type }) => type === "caught_up");
          const hasEnded = events.some(({ type }) => type === "container_ended");
          if (isCaughtUp) setState({ entries, results, hasEnded });
          if (hasEnded) return;
        }
      } catch (error) {
        if (following.signal.aborted) return;
        const hasEnded = error instanceof RequestFailed && error.status === 404;
        const words = error instanceof RequestFailed ? error.message : "The connection was lost.";
        setState((last) => ({ ...last, hasEnded, error: hasEnded ? words : `${words} The transcript is paused.` }));
        if (hasEnded) return;
      }
      timer = window.setTimeout(follow, RECONNECT_MS);
    }

    void follow();
    return () => {
      following.abort();
      clearTimeout(timer);
    };
  }, [api, id, isVisible]);

  return state;
}
