import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { messageOf } from "../util/errors.js";
import { Api } from "./api.js";

export const ApiContext = createContext(new Api(""));

export const useApi = (): Api => useContext(ApiContext);

/** A hidden tab asks for nothing, as browsers allow few connections to one server. */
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

/** Loads a path, and reloads it every `everyMs` if that is given. Without a path it loads nothing. */
export function useLoaded<Data>(path: string | undefined, everyMs?: number): Loaded<Data> {
  const api = useApi();
  const isVisible = usePageVisible();
  const [state, setState] = useState<Omit<Loaded<Data>, "reload">>({});
  const [reloads, setReloads] = useState(0);

  useEffect(() => {
    if (!path || !isVisible) return;
    const loading = new AbortController();
    let timer: number | undefined;
    const load = async () => {
      try {
        setState({ data: await api.json<Data>("GET", path, undefined, loading.signal) });
      } catch (error) {
        if (!loading.signal.aborted) setState(({ data }) => ({ data, error: messageOf(error) }));
      }
      if (everyMs && !loading.signal.aborted) timer = window.setTimeout(load, everyMs);
    };
    void load();
    return () => {
      loading.abort();
      clearTimeout(timer);
    };
  }, [api, path, everyMs, isVisible, reloads]);

  return { ...state, reload: () => setReloads((count) => count + 1) };
}

/** Something that a button does: whether it is under way, and why it last failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  async function perform(work: () => Promise<unknown>): Promise<void> {
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error: messageOf(error) });
    }
  }
  return { ...state, perform };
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
