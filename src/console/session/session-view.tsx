import { useRef, useState } from "preact/hooks";
import type { ContainerSummary, KeyInfo } from "../../protocol/watching.js";
import { oneLine } from "../../util/escape.js";
import { pluralize } from "../../util/text.js";
import { pollMs, useAction, useApi, useThrottled } from "../hooks.js";
import { Problem } from "../notices.js";
import { CommandBox } from "./command-box.js";
import { Files } from "./files.js";
import { lastTerminal } from "./own-terminals.js";
import { Previews } from "./previews.js";
import { Terminals } from "./terminals.js";
import { Transcript } from "./transcript.js";
import { useTranscript } from "./use-transcript.js";

const PANES = ["Transcript", "Terminal", "Files", "Previews"] as const;

interface Props {
  id: string;
  /** From the list, if it is on the page shown. That is fresher than what the transcript began with. */
  listed: ContainerSummary | undefined;
  keyInfo: KeyInfo;
  onDeleted(): void;
}

export function SessionView({ id, listed, keyInfo, onDeleted }: Props) {
  const [chosen, choose] = useState<(typeof PANES)[number]>(lastTerminal(id) ? "Terminal" : "Transcript");
  const transcript = useTranscript(id, pollMs(keyInfo));
  const filesVersion = useThrottled(transcript.results, pollMs(keyInfo));
  const { hasEnded } = transcript;
  const container = (!hasEnded && listed) || transcript.container;
  const panes = PANES.filter(
    (name) => name === "Transcript" || (!hasEnded && (name !== "Terminal" || keyInfo.may.open_terminal)),
  );
  const pane = panes.includes(chosen) ? chosen : "Transcript";

  return (
    <section class="session" aria-labelledby="session">
      <div class="bar">
        <div>
          <h2 id="session">{oneLine(container?.title || "Container")}</h2>
          <p class="faint">
            <code>{id}</code>
          </p>
          {container && <p class="faint">{describe(container)}</p>}
        </div>
        {container && container.state !== "deleted" && <DeleteButton id={id} onDeleted={onDeleted} />}
      </div>
      <div class="panes">
        {panes.map((name) => (
          <button key={name} type="button" aria-pressed={name === pane} onClick={() => choose(name)}>
            {name}
          </button>
        ))}
      </div>
      {pane === "Transcript" && <Transcript id={id} {...transcript} isRunning={container?.state === "running"} />}
      {pane === "Terminal" && <Terminals id={id} />}
      {pane === "Files" && <Files id={id} version={filesVersion} />}
      {pane === "Previews" && <Previews id={id} />}
      {!hasEnded && keyInfo.may.run && pane !== "Terminal" && (
        <CommandBox id={id} onSent={() => choose("Transcript")} />
      )}
    </section>
  );
}

function describe({ state, image, memory_limit, cpus, shell_mode, network_policy: network }: ContainerSummary): string {
  const reach =
    network.type === "allowlist" ? `${pluralize(network.allowed_domains.length, "domain")} allowed` : "no network";
  const limits = [`${memory_limit} of memory`, pluralize(cpus, "CPU")];
  return [state, oneLine(image), ...limits, `${shell_mode} shell`, reach].join(" · ");
}

function DeleteButton({ id, onDeleted }: Pick<Props, "id" | "onDeleted">) {
  const api = useApi();
  const dialog = useRef<HTMLDialogElement>(null);
  const [isDeleted, setDeleted] = useState(false);
  const { isBusy, error, perform } = useAction();

  async function remove() {
    await api.json("DELETE", `/containers/${id}`);
    setDeleted(true);
    onDeleted();
  }

  if (isDeleted) return null;
  return (
    <>
      <button type="button" class="danger" onClick={() => dialog.current?.showModal()}>
        Delete
      </button>
      <dialog ref={dialog} aria-labelledby="deletion">
        <h2 id="deletion">Delete this container?</h2>
        <p>All that runs in it ends, and its files are lost. Its transcript stays.</p>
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
