import { useEffect, useRef, useState } from "preact/hooks";
import { INTERACTIVE_SHELL } from "../../protocol/attachment.js";
import type { Page } from "../../protocol/common.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import { messageOf } from "../../util/errors.js";
import { oneLine } from "../../util/escape.js";
import { useAction, useApi, useLoaded } from "../hooks.js";
import { Empty, Problem } from "../notices.js";
import { forgetOpened, lastTerminal, processPath, rememberOpened, rememberShown } from "./own-terminals.js";

const MAX_LABEL_LENGTH = 24;

/** The container's processes that have a terminal. One is shown, and they all run on without this page. */
export function Terminals({ id }: { id: string }) {
  const api = useApi();
  const list = useLoaded<Page<ContainerProcess>>(`/containers/${id}/processes`);
  const [shownId, show] = useState(lastTerminal(id));
  const [opened, setOpened] = useState<ContainerProcess>();
  const action = useAction();
  const listed = list.data?.data.filter((process) => process.pty && process.status === "running").reverse() ?? [];
  const shown = [opened, ...(list.data?.data ?? [])].find((process) => process && process.id === shownId);

  useEffect(() => {
    rememberShown(id, shownId);
    // This does not run when the page is reloaded, so only a reload reopens the terminal.
    return () => rememberShown(id);
  }, [id, shownId]);

  async function open() {
    const request = { command: INTERACTIVE_SHELL, pty: { cols: 80, rows: 24 }, attach: true };
    const process = await api.json<ContainerProcess>("POST", `/containers/${id}/processes`, request);
    rememberOpened(processPath(id, process.id));
    setOpened(process);
    show(process.id);
    list.reload();
  }

  async function end(path: string) {
    await api.json("DELETE", path);
    forgetOpened(path);
    show(undefined);
    list.reload();
  }

  return (
    <div class="pane">
      <div class="bar">
        <div class="choices grows">
          {listed.map((process) => (
            <button
              key={process.id}
              type="button"
              aria-pressed={process.id === shownId}
              onClick={() => show(process.id)}
            >
              {process.command === INTERACTIVE_SHELL ? "Shell" : oneLine(process.command.slice(0, MAX_LABEL_LENGTH))} (
              {process.pid})
            </button>
          ))}
          <button type="button" disabled={action.isBusy} onClick={() => action.perform(open)}>
            New terminal
          </button>
        </div>
        {shown && (
          <button type="button" class="danger" onClick={() => action.perform(() => end(processPath(id, shown.id)))}>
            End it
          </button>
        )}
      </div>
      <Problem message={list.error ?? action.error} />
      {shown ? (
        <Screen key={shown.id} path={processPath(id, shown.id)} onEnded={list.reload} />
      ) : (
        <Empty title="No terminal is open">
          A terminal is under the policy. The turn log has its start, and not its keys.
        </Empty>
      )}
    </div>
  );
}

function Screen({ path, onEnded }: { path: string; onEnded(): void }) {
  const api = useApi();
  const element = useRef<HTMLDivElement>(null);
  const [state, setState] = useState<{ status?: string; error?: string }>({ status: "Connecting…" });

  useEffect(() => {
    const leaving = new AbortController();
    async function run(parent: HTMLElement) {
      const { showTerminal } = await import("./xterm.js");
      const ended = await showTerminal(parent, api, path, leaving.signal, (status) => setState({ status }));
      if (!ended) return;
      const code = ended.outcome?.type === "exit" && ended.outcome.exit_code >= 0 && ended.outcome.exit_code;
      setState({
        status: [code === false ? "It has ended." : `It has ended with exit code ${code}.`, ...ended.notes].join(" "),
      });
      forgetOpened(path);
      onEnded();
    }
    if (element.current) run(element.current).catch((error) => setState({ error: messageOf(error) }));
    return () => leaving.abort();
  }, [api, path]);

  return (
    <>
      <div class="screen" ref={element} />
      <Problem message={state.error} />
      {state.status && (
        <p class="faint" role="status">
          {oneLine(state.status)}
        </p>
      )}
    </>
  );
}
