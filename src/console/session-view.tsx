import { useRef, useState } from "preact/hooks";
import type { Container } from "../protocol/containers.js";
import { oneLine } from "../util/escape.js";
import { CommandBox } from "./command-box.js";
import { Files } from "./files.js";
import { plural } from "./format.js";
import { useAction, useApi } from "./hooks.js";
import { Problem } from "./notices.js";
import { Transcript } from "./transcript.js";
import { useTranscript } from "./use-transcript.js";

const PANES = ["Transcript", "Files"] as const;

interface Props {
  id: string;
  /** From the list, if it is on the page shown: retrieving a container would count as activity. */
  listed: Container | undefined;
  onDeleted(): void;
}

export function SessionView({ id, listed, onDeleted }: Props) {
  const known = useRef(listed);
  known.current = listed ?? known.current;
  const [pane, setPane] = useState<(typeof PANES)[number]>("Transcript");
  const transcript = useTranscript(id);

  return (
    <section class="session" aria-labelledby="session">
      <div class="bar">
        <div>
          <h2 id="session">{oneLine(known.current?.name || "Container")}</h2>
          <p class="faint">
            <code>{id}</code>
          </p>
          {known.current && <p class="faint">{describe(known.current)}</p>}
        </div>
        <DeleteButton id={id} onDeleted={onDeleted} />
      </div>
      <div class="panes">
        {PANES.map((name) => (
          <button key={name} type="button" aria-pressed={name === pane} onClick={() => setPane(name)}>
            {name}
          </button>
        ))}
      </div>
      {pane === "Files" ? <Files id={id} version={transcript.results} /> : <Transcript {...transcript} />}
      {!transcript.hasEnded && <CommandBox id={id} onSent={() => setPane("Transcript")} />}
    </section>
  );
}

function describe({ image, memory_limit, cpus, shell_mode, network_policy: network }: Container): string {
  const reach =
    network.type === "allowlist" ? `${plural(network.allowed_domains.length, "domain")} allowed` : "no network";
  return [oneLine(image), `${memory_limit} of memory`, plural(cpus, "CPU"), `${shell_mode} shell`, reach].join(" · ");
}

function DeleteButton({ id, onDeleted }: Omit<Props, "listed">) {
  const api = useApi();
  const dialog = useRef<HTMLDialogElement>(null);
  const { isBusy, error, perform } = useAction();

  async function remove() {
    await api.json("DELETE", `/containers/${id}`);
    location.hash = "";
    onDeleted();
  }

  return (
    <>
      <button type="button" class="danger" onClick={() => dialog.current?.showModal()}>
        Delete
      </button>
      <dialog ref={dialog} aria-labelledby="deletion">
        <h2 id="deletion">Delete this container?</h2>
        <p>All that runs in it ends, and its files are lost.</p>
        <Problem message={error} />
        <div class="bar">
          <button type="button" onClick={() => dialog.current?.close()}>
            Keep it
          </button>
          <button type="button" class="danger" disabled={isBusy} onClick={() => perform(remove)}>
            Delete it
          </button>
        </div>
      </dialog>
    </>
  );
}
