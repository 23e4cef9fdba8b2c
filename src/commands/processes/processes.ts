import type { StreamName } from "../../channel/messages.js";
import type { InputRequest, OutputHold, OutputRequest, ProcessStatus, TerminalSize } from "../../channel/processes.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import type { SandboxProcesses } from "../../sandbox/processes.js";
import type { TurnLog } from "../../turn-log/writer.js";
import { sum } from "../../util/sum.js";
import { allowsAnyInput } from "../policy.js";
import { logEnding } from "./endings.js";
import { onProcesses, type ProcessScope, toProcessObject } from "./sandbox-calls.js";

export interface OutputBatch {
  start: number;
  next: number;
  pieces: { stream: StreamName; bytes: Buffer }[];
  process: ContainerProcess;
  /** Whether the process has ended and nothing of its output follows. */
  isLast: boolean;
}

/** A caller's handle on the processes of one container, once the gate has started them. Only the sandbox keeps them. */
export class Processes {
  constructor(
    private readonly turnLog: TurnLog,
    private readonly scope: ProcessScope,
  ) {}

  async list(): Promise<ContainerProcess[]> {
    const statuses = await onProcesses(this.scope, "", (processes) => processes.list());
    return statuses.map((status) => this.present(status));
  }

  /** Those that run, with the `details` that they were started with. */
  async listRunning(): Promise<(ContainerProcess & Pick<ProcessStatus, "details">)[]> {
    const statuses = await onProcesses(this.scope, "", (processes) => processes.list());
    return statuses
      .filter(({ ending }) => !ending)
      .map((status) => ({ ...this.present(status), details: status.details }));
  }

  retrieve(id: string): Promise<ContainerProcess> {
    return this.act(id, (processes) => processes.get(id));
  }

  delete(id: string): Promise<ContainerProcess> {
    return this.act(id, (processes) => processes.delete(id));
  }

  signal(id: string, name: NodeJS.Signals): Promise<ContainerProcess> {
    return this.act(id, (processes) => processes.signal(id, name));
  }

  resize(id: string, size: TerminalSize): Promise<ContainerProcess> {
    return this.act(id, (processes) => processes.resize(id, size));
  }

  async read(id: string, request: OutputRequest): Promise<OutputBatch> {
    const { scope } = this;
    const reply = await onProcesses(scope, id, (processes) => processes.read(id, request, scope.signal));
    const pieces = reply.pieces.map(({ stream, base64 }) => ({ stream, bytes: Buffer.from(base64, "base64") }));
    const next = reply.start + sum(pieces.map(({ bytes }) => bytes.length));
    const process = this.present(reply.process);
    const isLast = process.status === "ended" && next >= process.output_bytes;
    return { start: reply.start, next, pieces, process, isLast };
  }

  /** It ignores the caller's signal, so that a reader who has left can still end its hold. */
  hold(id: string, hold: OutputHold): Promise<void> {
    const scope = { ...this.scope, signal: this.scope.container.ended };
    return onProcesses(scope, id, (processes) => processes.hold(id, hold));
  }

  /** Input can run anything. So a key that the policy would stop or ask may give it only to a process of its own. */
  write(id: string, bytes: Buffer, options: Pick<InputRequest, "close" | "writer">): Promise<void> {
    const { settings, keyId } = this.scope.caller;
    const onlyIfStartedBy = allowsAnyInput(settings) ? undefined : keyId;
    const request = { ...options, base64: bytes.toString("base64"), onlyIfStartedBy };
    return onProcesses(this.scope, id, (processes) => processes.write(id, request));
  }

  private async act(id: string, work: (processes: SandboxProcesses) => Promise<ProcessStatus>) {
    return this.present(await onProcesses(this.scope, id, work));
  }

  private present(status: ProcessStatus): ContainerProcess {
    const { container } = this.scope;
    if (status.ending) logEnding(this.turnLog, container, status.id, status.ending);
    return toProcessObject(container.id, status);
  }
}
