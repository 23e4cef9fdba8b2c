import { HOLD_MS } from "../../channel/processes.js";
import type { Processes } from "../../commands/processes/processes.js";
import { noteLine } from "../../protocol/exec.js";
import { randomHex } from "../../protocol/ids.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import type { SandboxCall } from "../route.js";
import { deadlineExceeded, endStream, openStream } from "./connect.js";

const RENEW_HOLD_MS = HOLD_MS / 3;

/** Streams a process's output from an offset to its end. The process waits for a slow reader, so that nothing is dropped. */
export async function streamProcess(
  call: SandboxCall,
  processes: Processes,
  { id, pid, pty }: ContainerProcess,
  start: number,
): Promise<void> {
  const send = openStream(call, { event: { start: { pid } } }, { event: { keepalive: {} } });
  const sendOutput = (stream: string, bytes: Buffer) =>
    send({ event: { data: { [pty ? "pty" : stream]: bytes.toString("base64") } } });
  const sendNotes = (notes: string[]) => notes.length > 0 && sendOutput("stderr", Buffer.from(noteLine("", notes)));
  const hold = { reader: randomHex(16), offset: start };
  const renewal = setInterval(() => processes.hold(id, hold).catch(() => {}), RENEW_HOLD_MS);

  try {
    for (;;) {
      const batch = await processes.read(id, { after: hold.offset, waitMs: HOLD_MS, hold });
      if (batch.start > hold.offset) await sendNotes([`${batch.start - hold.offset} bytes of output were dropped.`]);
      for (const { stream, bytes } of batch.pieces) await sendOutput(stream, bytes);
      hold.offset = batch.next;
      if (!batch.isLast) continue;

      const { outcome, notes } = batch.process;
      if (outcome?.type !== "exit") throw deadlineExceeded();
      const { exit_code: exitCode } = outcome;
      // A refused connection explains many a failure, and would be noise beside a success.
      await sendNotes([...notes, ...(exitCode === 0 ? [] : call.container.takeNotes())]);
      const status = `exit status ${exitCode}`;
      await send({ event: { end: { exitCode, exited: true, status, error: exitCode === 0 ? undefined : status } } });
      return endStream(call.response);
    }
  } finally {
    clearInterval(renewal);
    processes.hold(id, { ...hold, offset: null }).catch(() => {});
  }
}
