import type { ServerResponse } from "node:http";
import { type ApiError, errors } from "../protocol/errors.js";

const detached = new WeakSet<ServerResponse>();

/** Lets a request's work go on if its client leaves. A server that stops still ends it. */
export const outliveClient = (response: ServerResponse): void => void detached.add(response);

/** The requests that are being handled, so that a stopping server can wait for them and then end them. */
export class Requests {
  private readonly handling = new Map<AbortController, Promise<unknown> | undefined>();

  handle<Result>(
    response: ServerResponse,
    work: (signal: AbortSignal) => Promise<Result>,
    skipsDrain = false,
  ): Promise<Result> {
    const controller = new AbortController();
    const onClose = () => response.writableFinished || detached.has(response) || controller.abort(errors.cancelled());
    if (response.destroyed) onClose();
    else response.on("close", onClose);

    const result = work(controller.signal).finally(() => this.handling.delete(controller));
    this.handling.set(controller, skipsDrain ? undefined : result);
    return result;
  }

  get hasActive(): boolean {
    return [...this.handling.values()].some(Boolean);
  }

  async settled(): Promise<void> {
    await Promise.allSettled(this.handling.values());
  }

  abortAll(reason: ApiError): void {
    for (const controller of this.handling.keys()) controller.abort(reason);
  }
}
