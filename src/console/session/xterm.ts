import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { Attachment } from "../../protocol/attachment.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import type { Api } from "../api.js";

const CONNECTED = "Connected. Ctrl+Alt+Q moves the focus out of the terminal.";

/** Draws a process's terminal in an element until the signal fires. Resolves when the process has ended, if it does. */
export async function showTerminal(
  parent: HTMLElement,
  api: Api,
  path: string,
  signal: AbortSignal,
  onStatus: (status: string) => void,
): Promise<ContainerProcess | undefined> {
  const retrieve = () => api.json<ContainerProcess>("GET", path, undefined, signal);
  const { output_bytes: earlierBytes } = await retrieve();
  const terminal = createTerminal(parent, signal);
  let drawnTo = 0;

  const attachment = new Attachment({
    open: (query) => api.openSocket(`${path}/attach?${query}`),
    async onOutput(_, bytes, offset) {
      await new Promise<void>((resolve) => terminal.write(bytes, resolve));
      drawnTo = offset + bytes.length;
    },
    onDropped: (bytes) => terminal.writeln(`\r\n[${bytes} bytes of output are no longer kept]`),
    onConnection: (isUp) => onStatus(isUp ? CONNECTED : "The connection is lost. Trying again."),
    retrieve,
    toError: ({ message }) => new Error(message),
  });
  signal.addEventListener("abort", () => attachment.detach());

  terminal.onData((text) => {
    // Earlier output may ask the terminal questions, which were answered then. Such answers begin with an escape.
    const isStaleAnswer = drawnTo < earlierBytes && text.startsWith("\u001b");
    if (!isStaleAnswer) void attachment.write(new TextEncoder().encode(text));
  });
  terminal.onBinary((text) => attachment.write(Uint8Array.from(text, (character) => character.charCodeAt(0))));
  terminal.onResize((size) => attachment.resize(size));
  attachment.resize({ cols: terminal.cols, rows: terminal.rows });
  return attachment.ended;
}

function createTerminal(parent: HTMLElement, signal: AbortSignal): Terminal {
  const terminal = new Terminal({
    fontFamily: getComputedStyle(parent).getPropertyValue("--mono"),
    fontSize: 13,
    scrollback: 5000,
    // A program could give a link any words, so none is followed.
    linkHandler: { activate() {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(parent);
  fit.fit();
  terminal.focus();

  // Tab belongs to the shell, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler(({ ctrlKey, altKey, key }) => {
    const leaves = ctrlKey && altKey && key === "q";
    if (leaves) parent.closest("main")?.focus();
    return !leaves;
  });
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(parent);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    terminal.dispose();
  });
  return terminal;
}
