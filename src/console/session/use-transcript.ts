import { useEffect, useState } from "preact/hooks";
import type { ContainerSummary } from "../../protocol/watching.js";
import { RequestFailed } from "../api.js";
import { useApi, usePageVisible } from "../hooks.js";
import { type Entry, type LiveFeedEvent, withEvents } from "./entries.js";

export interface TranscriptState {
  /** Absent until the earlier records have come. */
  entries?: Entry[];
  /** Counts the results so far, each of which may have changed the files. */
  results: number;
  /** As it was when the stream began, or ended. */
  container?: ContainerSummary | undefined;
  hasEnded?: boolean;
  error?: string | undefined;
}

/**
 * Follows a container's transcript. After a lost connection it starts over, so nothing is shown twice. A hidden tab lets
 * go of the stream, as browsers allow few connections to one server.
 */
export function useTranscript(id: string, reconnectMs: number): TranscriptState {
  const api = useApi();
  const isVisible = usePageVisible();
  const [state, setState] = useState<TranscriptState>({ results: 0 });

  useEffect(() => {
    if (!isVisible) return;
    const following = new AbortController();
    let timer: number | undefined;

    async function follow() {
      let [entries, results] = [[] as Entry[], 0];
      let container: ContainerSummary | undefined;
      try {
        for await (const events of api.events<LiveFeedEvent>(`/containers/${id}/transcript`, following.signal)) {
          entries = withEvents(entries, events);
          results += events.filter(({ type }) => type === "result").length;
          for (const event of events) if ("container" in event) container = event.container;
          const hasEnded = events.some(({ type }) => type === "container_ended");
          if (container) setState({ entries, results, container, hasEnded: hasEnded || "ending" in container });
          if (hasEnded) return;
        }
      } catch (error) {
        if (following.signal.aborted) return;
        const hasEnded = error instanceof RequestFailed && error.status === 404;
        const words = error instanceof RequestFailed ? error.message : "The connection was lost.";
        setState((last) => ({ ...last, hasEnded, error: hasEnded ? words : `${words} The transcript is paused.` }));
        if (hasEnded) return;
      }
      timer = window.setTimeout(follow, reconnectMs);
    }

    void follow();
    return () => {
      following.abort();
      clearTimeout(timer);
    };
  }, [api, id, isVisible, reconnectMs]);

  return state;
}
