import { setTimeout as sleep } from "node:timers/promises";

/** Stops waiting when the signal fires. The work itself goes on. */
export async function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  let unlink = () => {};
  const aborted = new Promise<never>((_, reject) => {
    unlink = onAbort(signal, () => reject(signal.reason));
  });
  return Promise.race([aborted, work]).finally(unlink);
}

/** Calls at once if the signal has fired. Returns the undoing: `AbortSignal.any` has none, and leaks on Node 20. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener, { once: true });
  return () => signal.removeEventListener("abort", listener);
}

const SHUTDOWN_TIMEOUT_MS = 3000;

/** For a shutdown, which waits for each thing, and for none of them long. */
export const waitAtMost = (work: Promise<unknown>, ms = SHUTDOWN_TIMEOUT_MS): Promise<unknown> =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);

/** Stops waiting after `ms`, with the error that `late` makes. */
export function withTimeout<Result>(ms: number, work: Promise<Result>, late: () => Error): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(late()), ms).unref();
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
