import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { ServiceLogs, ServiceState } from "../../protocol/service.js";
import { waitAtMost } from "../../util/signals.js";
import type { Abortable, Transport } from "../transport.js";
import { libraryWarnings, type OnWarning } from "../warnings.js";
import { followLogs } from "./follow-logs.js";
import { type BoxServiceState, showEnd, toBoxServiceState } from "./state.js";

/** A box's view of its service: its state, its logs, and whether it has ended unnoticed. */
export class BoxService {
  /** Set while the service should be running, from the end of a wait that did not ask for its exit. */
  isExpectedToRun = false;
  private readonly followers = new Set<Readable>();
  private isClosing = false;

  constructor(
    private readonly transport: Transport,
    private readonly path: string,
  ) {}

  async state(options?: Abortable): Promise<BoxServiceState> {
    return toBoxServiceState(await this.transport.json<ServiceState>("GET", this.path, undefined, options));
  }

  follow(options: Abortable): Readable {
    const read = (after: number) =>
      this.transport.json<ServiceLogs>("GET", `${this.path}/logs?after=${after}`, undefined, options);
    const logs = followLogs(read, () => this.isClosing);
    this.followers.add(logs);
    return logs.on("close", () => this.followers.delete(logs));
  }

  /** The logs go with the container, so this is the last chance to read them, and to tell of a crash. */
  async close(label: string, hasPorts: boolean, onWarning: OnWarning): Promise<void> {
    this.isClosing = true;
    const state = this.isExpectedToRun ? await this.state().catch(() => undefined) : undefined;
    if (state?.isOver && (hasPorts || state.exitCode !== 0))
      onWarning(
        libraryWarnings.serviceExited(
          `${label} exited with ${state.exitCode} while it was in use.${showEnd("Its logs end", state.logs)}`,
        ),
      );
    await waitAtMost(Promise.allSettled([...this.followers].map((logs) => finished(logs))));
    for (const logs of this.followers) logs.destroy();
  }
}
