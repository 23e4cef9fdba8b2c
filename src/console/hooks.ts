import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { KeyInfo } from "../protocol/watching.js";
import { messageOf } from "../util/errors.js";
import { Api, RequestFailed } from "./api.js";

export const ApiContext = createContext(new Api(""));

export const useApi = (): Api => useContext(ApiContext);

const MIN_POLL_MS = 2000;
/** The part of a key's rate limit that one kind of repeated request may take. The key's other clients need the rest. */
const SHARE_OF_RATE_LIMIT = 1 / 4;

/** How long to wait between two requests that the page repeats by itself. */
export const pollMs = (key: KeyInfo | undefined): number =>
  Math.max(MIN_POLL_MS, 60_000 / (SHARE_OF_RATE_LIMIT * (key?.rate_limit ?? Infinity)));

export function usePageVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", update);
    return () => document.removeEventListener("visibilitychange", update);
  }, []);
  return isVisible;
}

export interface Loaded<Data> {
  /** The last answer, which stays while later requests fail. */
  data?: Data | undefined;
  error?: string;
  reload(): void;
}

/** Loads a path, and again after the time that `every` gives for the last answer. Without a path it loads nothing. */
export function useLoaded<Data>(path: string | undefined, every?: (data: Data | undefined) => number): Loaded<Data> {
  const api = useApi();
  const [state, setState] = useState<Omit<Loaded<Data>, "reload">>({});
  const [reloads, setReloads] = useState(0);

  useEffect(() => {
    if (!path) return;
    const loading = new AbortController();
    let timer: number | undefined;
    let data = state.data;
    const load = async () => {
      let retryAfterMs = 0;
      try {
        data = await api.json<Data>("GET", path, undefined, loading.signal);
        setState({ data });
      } catch (error) {
        if (!loading.signal.aborted) setState({ data, error: messageOf(error) });
        if (error instanceof RequestFailed) retryAfterMs = error.retryAfterMs;
      }
      if (every && !loading.signal.aborted) timer = window.setTimeout(load, Math.max(every(data), retryAfterMs));
    };
    void load();
    return () => {
      loading.abort();
      clearTimeout(timer);
    };
  }, [api, path, every, reloads]);

  return { ...state, reload: () => setReloads((count) => count + 1) };
}

/** Something that a button does: whether it is under way, and why it last failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  // A button is disabled only at the next drawing, and a second click can come before that.
  const isUnderWay = useRef(false);
  async function perform(work: () => Promise<unknown>): Promise<void> {
    if (isUnderWay.current) return;
    isUnderWay.current = true;
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error: messageOf(error) });
    }
    isUnderWay.current = false;
  }
  return { ...state, perform };
}

/** Follows a value, but changes at most once in `ms`. */
export function useThrottled<Value>(value: Value, ms: number): Value {
  const [shown, setShown] = useState(value);
  const changedAt = useRef(0);
  useEffect(() => {
    if (value === shown) return;
    const change = () => {
      changedAt.current = Date.now();
      setShown(value);
    };
    const timer = setTimeout(change, Math.max(0, changedAt.current + ms - Date.now()));
    return () => clearTimeout(timer);
  }, [value, shown, ms]);
  return shown;
}

/** The container that the address names, so that a session can be linked to. */
export function useSelectedId(): string | undefined {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener("hashchange", update);
    // Effects run after the first paint, and the address may have changed before that.
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return /^#(cntr_\w+)$/.exec(hash)?.[1];
}
