import { useState } from "preact/hooks";
import { useAction, useApi } from "../hooks.js";
import { Problem } from "../notices.js";

const MAX_ROWS = 8;

/** The command is under the same policy as any other. It runs on without this page, and the transcript shows it. */
export function CommandBox({ id, onSent }: { id: string; onSent(): void }) {
  const api = useApi();
  const [text, setText] = useState("");
  const { isBusy, error, perform } = useAction();

  async function run(command: string) {
    setText("");
    onSent();
    try {
      await api.begin(`/containers/${id}/exec`, { commands: [command], stream: true, detach: true });
    } catch (failure) {
      setText((typed) => typed || command);
      throw failure;
    }
  }

  function submit(event: Event) {
    event.preventDefault();
    if (text.trim()) void perform(() => run(text));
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
        <button type="submit" class="primary" disabled={isBusy}>
          Run
        </button>
      </div>
    </form>
  );
}
