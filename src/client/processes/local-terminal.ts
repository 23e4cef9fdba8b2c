import { ReadStream, WriteStream } from "node:tty";
import type { TerminalSize } from "../../channel/processes.js";

/** Where a stream is no terminal, or is one without a size, this is the usual one. */
export function sizeOf(output: unknown): TerminalSize {
  const terminal = output instanceof WriteStream ? output : undefined;
  return { cols: terminal?.columns || 80, rows: terminal?.rows || 24 };
}

/**
 * Hands this program's terminal to a remote one: every key goes there, Ctrl-C too, and its size follows. Returns the
 * function that takes it back.
 */
export function useTerminal(input: unknown, output: unknown, resize: (size: TerminalSize) => void): () => void {
  const keyboard = input instanceof ReadStream && !input.isRaw ? input : undefined;
  const screen = output instanceof WriteStream ? output : undefined;
  const onResize = () => resize(sizeOf(screen));
  keyboard?.setRawMode(true);
  if (screen?.on("resize", onResize)) onResize();
  return () => {
    screen?.off("resize", onResize);
    keyboard?.setRawMode(false);
  };
}
