import { createInterface } from "node:readline";
import { type ApiError, errors } from "../../protocol/errors.js";
import { onAbort } from "../../util/signals.js";

export type Reply = { type: "text"; text: string } | { type: "interrupt" } | { type: "end" };

const CTRL_C = 3;

/** Lines that follow each other this closely were pasted, and make one reply. */
const PASTE_MS = 30;

/** The user's side: questions, Ctrl-C, and the signals that end the process. */
export class Keyboard {
  readonly isTerminal = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  private readonly leaving = new AbortController();
  private readonly history: string[] = [];
  private work: AbortController | undefined;

  constructor() {
    process.on("SIGINT", this.interrupt);
    for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, this.leave);
    for (const stream of [process.stdout, process.stderr]) stream.on("error", this.leave);
    if (this.isTerminal) process.stdin.on("error", this.leave).on("end", this.leave);
    this.listen();
  }

  /** Whether the process was told to end, or has lost its terminal. */
  get mustLeave(): boolean {
    return this.leaving.signal.aborted;
  }

  /** Does work that Ctrl-C stops. */
  async interruptibly<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const controller = new AbortController();
    const unlink = onAbort(this.leaving.signal, () => controller.abort(stopped()));
    this.work = controller;
    try {
      return await work(controller.signal);
    } finally {
      this.work = undefined;
      unlink();
    }
  }

  /** Ctrl-C empties a line that has text, and is the reply on one that has none. */
  async ask(prompt: string, { remembers = false } = {}): Promise<Reply> {
    if (!this.isTerminal || this.mustLeave) return { type: "end" };
    process.stdin.off("data", this.onKeys);
    const history = remembers ? this.history : [];
    const editor = createInterface({ input: process.stdin, output: process.stderr, prompt, history });
    const lines: string[] = [];
    let timer: NodeJS.Timeout | undefined;
    let unlink = () => {};

    const reply = await new Promise<Reply>((resolve) => {
      unlink = onAbort(this.leaving.signal, () => resolve({ type: "end" }));
      editor.on("line", (line) => {
        lines.push(line);
        clearTimeout(timer);
        // A paste that does not end its last line waits for Enter.
        timer = setTimeout(() => editor.line || resolve({ type: "text", text: lines.join("\n").trim() }), PASTE_MS);
      });
      editor.on("SIGINT", () => {
        if (!editor.line) return resolve({ type: "interrupt" });
        lines.length = 0;
        editor.write(null, { ctrl: true, name: "e" });
        editor.write(null, { ctrl: true, name: "u" });
      });
      editor.on("close", () => resolve({ type: "end" })).on("error", this.leave);
      editor.prompt();
    });
    clearTimeout(timer);
    unlink();
    editor.close();
    if (reply.type !== "text") process.stderr.write("\n");
    this.listen();
    return reply;
  }

  /** Between questions, keys are read and dropped, so that nothing typed ahead can answer one that was not yet seen. */
  private listen(): void {
    if (this.isTerminal && !this.mustLeave) process.stdin.setRawMode(true).on("data", this.onKeys).resume();
  }

  private readonly onKeys = (keys: Buffer): void => {
    if (keys.includes(CTRL_C)) this.interrupt();
  };

  private readonly interrupt = (): void => {
    if (this.work) this.work.abort(stopped());
    else this.leave();
  };

  private readonly leave = (): void => this.leaving.abort();
}

const stopped = (): ApiError => errors.cancelled();
