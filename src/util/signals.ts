import { setTimeout as sleep } from "node:timers/promises";
import { READ_EVERY_MS, responsiveNow } from "./event-loop.js";

/** Stops waiting when the signal fires. The work itself goes on. */
export async function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  let unlink = () => {};
  const aborted = new Promise<never>((_, reject) => {
    unlink = onAbort(signal, () => reject(signal.reason));
  });
  return Promise.race([aborted, work]).finally(unlink);
}

/** Calls the listener when the signal fires, or at once if it has. Returns a function that removes the listener. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener, { once: true });
  return () => signal.removeEventListener("abort", listener);
}

/** Aborts the controller when the signal fires, until the returned function is called. `AbortSignal.any` leaks on Node 20. */
export const forwardAbort = (signal: AbortSignal, controller: AbortController): (() => void) =>
  onAbort(signal, () => controller.abort(signal.reason));

const SHUTDOWN_TIMEOUT_MS = 3000;

/** Waits for the work, but no longer than `ms`. Running out of time is not an error. */
export const waitAtMost = (work: Promise<unknown>, ms = SHUTDOWN_TIMEOUT_MS): Promise<unknown> =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);

/** Stops waiting after `ms` on the clock of `responsiveNow`, with the error that `late` makes. */
export function withTimeout<Result>(ms: number, work: Promise<Result>, late: () => Error): Promise<Result> {
  return new Promise((resolve, reject) => {
    const deadline = responsiveNow() + ms;
    const checkIn = (leftMs: number) => setTimeout(check, Math.min(leftMs, READ_EVERY_MS)).unref();
    let timer = checkIn(ms);
    let giveUp: NodeJS.Immediate | undefined;
    function check(): void {
      const leftMs = deadline - responsiveNow();
      if (leftMs > 0) timer = checkIn(leftMs);
      // Timers fire before sockets are read, and the answer may be waiting in one.
      else giveUp = setImmediate(() => reject(late()));
    }
    work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      clearImmediate(giveUp);
    });
  });
}
