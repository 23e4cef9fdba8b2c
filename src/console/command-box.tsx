import { useRef, useState } from "preact/hooks";
import { useAction, useApi } from "./hooks.js";
import { Problem } from "./notices.js";

const MAX_ROWS = 8;

/** The command is under the same policy as any other, and its output comes by way of the transcript. */
export function CommandBox({ id, onSent }: { id: string; onSent(): void }) {
  const api = useApi();
  const [text, setText] = useState("");
  const running = useRef(new AbortController());
  const { isBusy, error, perform } = useAction();

  async function run(command: string) {
    running.current = new AbortController();
    const { signal } = running.current;
    setText("");
    onSent();
    try {
      await api.json("POST", `/containers/${id}/exec`, { commands: [command] }, signal);
    } catch (failure) {
      if (signal.aborted) return;
      setText((typed) => typed || command);
      throw failure;
    }
  }

  function submit(event: Event) {
    event.preventDefault();
    if (text.trim() && !isBusy) void perform(() => run(text));
  }

  return (
    <form class="command-box" onSubmit={submit}>
      <Problem message={error} />
      <div class="bar">
        <textarea
          aria-label="Command"
          placeholder="Run a command"
          title="Shift+Enter adds a line"
          rows={Math.min(text.split("\n").length, MAX_ROWS)}
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
        />
        {isBusy ? (
          <button key="stop" type="button" class="danger" onClick={() => running.current.abort()}>
            Stop
          </button>
        ) : (
          <button key="run" type="submit" class="primary">
            Run
          </button>
        )}
      </div>
    </form>
  );
}
