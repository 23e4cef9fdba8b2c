import type { ApiError } from "../protocol/errors.js";
import { errors } from "../protocol/errors.js";
import type { ResponseObject } from "../protocol/responses/responses.js";
import type { Run, RunResult } from "./run.js";

/** The responses that are running on this server. */
export class ActiveResponses {
  private readonly byId = new Map<string, { run: Run; ended: Promise<unknown> }>();

  get hasWork(): boolean {
    return this.byId.size > 0;
  }

  find(id: string): Run | undefined {
    return this.byId.get(id)?.run;
  }

  /** Resolves once the response is stored and has begun. */
  async launch(run: Run): Promise<{ response: ResponseObject; ended: Promise<RunResult> }> {
    const { response, execute } = await run.prepare();
    const ended = execute().finally(() => {
      this.byId.delete(response.id);
      run.progress.emit("event");
    });
    this.byId.set(response.id, { run, ended });
    return { response, ended };
  }

  async stop(id: string, reason: ApiError): Promise<void> {
    const active = this.byId.get(id);
    active?.run.controller.abort(reason);
    await active?.ended;
  }

  /** Ends every response as failed. A stopping server calls it. */
  async stopAll(): Promise<void> {
    await Promise.all([...this.byId.keys()].map((id) => this.stop(id, errors.cutOff())));
  }
}
