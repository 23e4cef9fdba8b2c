import type { WebSocket } from "ws";
import type { StreamName } from "../../channel/messages.js";
import { HOLD_MS, type TerminalSize } from "../../channel/processes.js";
import type { OutputBatch, Processes } from "../../commands/processes/processes.js";
import type { ReportError } from "../../http/report-error.js";
import { ATTACH_PROTOCOL } from "../../protocol/attachment.js";
import { errors, hasErrorCode } from "../../protocol/errors.js";
import { randomHex } from "../../protocol/ids.js";
import { parse } from "../../protocol/parse.js";
import { type AttachNotice, type AttachQuery, attachControl, MAX_INPUT_BYTES } from "../../protocol/processes.js";
import { parseJson } from "../../util/json.js";
import { Waiters } from "../../util/waiters.js";

/** How much output may be on its way to the client before more is read. It must be less than a hold lets through. */
const WINDOW_BYTES = 1 << 16;
/** How often the hold is renewed, the key is checked and the client is pinged. */
const TICK_MS = HOLD_MS / 4;
const MAX_SILENT_TICKS = 24;
/** Each queued message counts as at least this much, so that tiny ones reach the bound too. */
const MESSAGE_COST = 64;

const NORMAL_CLOSURE = 1000;
const FAILED = 1011;

export interface AttachTarget {
  processes: Processes;
  id: string;
  query: AttachQuery;
  isRevoked(): Promise<boolean>;
  report: ReportError;
}

/**
 * One client of a process. A plain client gets the output as binary messages, and all that it sends is input. A client of
 * the subprotocol also exchanges JSON in text messages, which lets it resize, and resume with no byte lost or repeated.
 */
export class AttachedSocket {
  private readonly hasControls: boolean;
  /** Its id also names the hold, so that a client that comes back takes over its own. */
  private readonly writer: { id: string; offset: number };
  private consumed: number;
  private position: { stream?: StreamName; offset: number };
  private readonly progress = new Waiters();
  private readonly input = { queue: [] as Buffer[], cost: 0, closes: false, isWriting: false };
  private readonly size: { wanted?: TerminalSize | undefined; isResizing: boolean } = { isResizing: false };
  private silentTicks = 0;

  constructor(
    private readonly socket: WebSocket,
    private readonly target: AttachTarget,
  ) {
    const { after, writer = randomHex(16), sent } = target.query;
    this.hasControls = socket.protocol === ATTACH_PROTOCOL;
    this.writer = { id: writer, offset: sent };
    this.consumed = after;
    this.position = { offset: after };

    const ticks = setInterval(() => this.guard(this.tick()), TICK_MS);
    socket.on("error", () => {});
    socket.on("message", (data: Buffer, isBinary) => this.guard(this.receive(data, isBinary)));
    socket.on("pong", () => {
      this.silentTicks = 0;
    });
    socket.on("close", (code) => {
      clearInterval(ticks);
      this.progress.wake();
      // A client that was cut off may come back, so its hold is left to run out.
      if (code !== 1006) this.hold(null).catch(() => {});
    });
    this.guard(this.sendOutput());
  }

  private get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  private async sendOutput(): Promise<void> {
    const { processes, id } = this.target;
    while (this.isOpen) {
      const hold = { reader: this.writer.id, offset: this.consumed };
      const batch = await processes.read(id, { after: this.position.offset, waitMs: HOLD_MS, hold });
      this.sendBatch(batch);
      if (batch.isLast) return this.finish({ type: "ended", process: batch.process });
      while (this.isOpen && this.position.offset - this.consumed >= WINDOW_BYTES) await this.progress.wait(TICK_MS);
    }
  }

  private sendBatch({ start, pieces }: OutputBatch): void {
    if (start !== this.position.offset) {
      this.position = { stream: "stdout", offset: start };
      this.notify({ type: "output", stream: "stdout", offset: start });
      this.consume(start);
    }
    for (const { stream, bytes } of pieces) {
      if (stream !== this.position.stream) this.notify({ type: "output", stream, offset: this.position.offset });
      const offset = this.position.offset + bytes.length;
      this.position = { stream, offset };
      // A plain client does not say what it has consumed, so its connection's pace stands in for that.
      this.socket.send(bytes, () => this.hasControls || this.consume(offset));
    }
  }

  private consume(offset: number): void {
    // A client that claimed more than it has read could fill this server's memory.
    if (this.hasControls && this.socket.bufferedAmount > MAX_INPUT_BYTES) this.socket.terminate();
    this.consumed = Math.min(Math.max(this.consumed, offset), this.position.offset);
    this.progress.wake();
  }

  private async receive(data: Buffer, isBinary: boolean): Promise<void> {
    this.silentTicks = 0;
    if (isBinary || !this.hasControls) {
      this.input.queue.push(data);
      this.input.cost += data.length + MESSAGE_COST;
      if (this.input.cost > MAX_INPUT_BYTES) this.socket.pause();
      return this.writeInput();
    }
    const control = parse(attachControl, parseJson(data.toString()));
    if (control.type === "consumed") return this.consume(control.offset);
    if (control.type === "resize") return this.resize({ cols: control.cols, rows: control.rows });
    this.input.closes = true;
    return this.writeInput();
  }

  private async writeInput(): Promise<void> {
    const { input, writer } = this;
    if (input.isWriting) return;
    input.isWriting = true;
    while (input.queue.length > 0 || input.closes) {
      const [bytes, close] = [Buffer.concat(input.queue.splice(0)), input.closes];
      input.closes = false;
      input.cost = 0;
      this.socket.resume();
      await this.write(bytes, close);
      writer.offset += bytes.length;
      this.notify({ type: "written", offset: writer.offset });
    }
    input.isWriting = false;
  }

  /** Waits for a process that is not reading, as a pipe does. */
  private async write(bytes: Buffer, close: boolean): Promise<void> {
    const { processes, id } = this.target;
    for (let isBlocked = true; isBlocked; ) {
      isBlocked = await processes.write(id, bytes, { close, writer: this.writer }).then(
        () => false,
        (error) => (hasErrorCode(error, "input_blocked") ? this.isOpen : ignoreEnded(error)),
      );
    }
  }

  /** Of the sizes that come while one is being set, only the last counts. */
  private async resize(wanted: TerminalSize): Promise<void> {
    const { size } = this;
    size.wanted = wanted;
    if (size.isResizing) return;
    size.isResizing = true;
    for (let next: TerminalSize | undefined = wanted; next; next = size.wanted) {
      size.wanted = undefined;
      await this.target.processes.resize(this.target.id, next).catch(ignoreEnded);
    }
    size.isResizing = false;
  }

  private async tick(): Promise<void> {
    // A paused socket's pongs are not read. A ping still shows whether its connection has broken.
    if (!this.socket.isPaused && ++this.silentTicks > MAX_SILENT_TICKS) return this.socket.terminate();
    if (!this.isOpen) return;
    this.socket.ping();
    if (await this.target.isRevoked()) throw errors.badKey();
    await this.hold(this.consumed);
  }

  private hold(offset: number | null): Promise<void> {
    return this.target.processes.hold(this.target.id, { reader: this.writer.id, offset });
  }

  private guard(work: Promise<void>): void {
    work.catch((error) => this.finish({ type: "error", error: this.target.report(error).body }));
  }

  /** A plain client finds the outcome, or the error's code, in the reason of the close. */
  private finish(notice: Extract<AttachNotice, { type: "ended" | "error" }>): void {
    this.notify(notice);
    this.socket.resume();
    if (notice.type === "ended") this.socket.close(NORMAL_CLOSURE, JSON.stringify(notice.process.outcome));
    else this.socket.close(FAILED, notice.error.code ?? "not_found");
  }

  private notify(notice: AttachNotice): void {
    if (this.hasControls && this.isOpen) this.socket.send(JSON.stringify(notice));
  }
}

/** The output tells the client of the end, after all that came before it. */
function ignoreEnded(error: unknown): false {
  if (!hasErrorCode(error, "process_ended")) throw error;
  return false;
}
