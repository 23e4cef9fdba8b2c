import type { Caller } from "../../access/caller.js";
import type { App } from "../../app/open.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { hasErrorCode } from "../../protocol/errors.js";
import type { Project } from "./project.js";
import type { SavedSession } from "./saved-session.js";
import type { Screen } from "./screen.js";

export interface AgentContainerOptions {
  app: App;
  caller: Caller;
  saved: SavedSession;
  project: Project | undefined;
  screen: Screen;
}

/** The session's container. One that is gone is replaced under the same id, so the turn log has one session. */
export class AgentContainer {
  private held: { container: RunningContainer; release(): void } | undefined;

  constructor(private readonly options: AgentContainerOptions) {}

  /** Finds or creates the container, and keeps it from expiring while the agent runs. */
  async enter(signal: AbortSignal): Promise<RunningContainer> {
    const container = (await this.find(signal)) ?? (await this.create(signal));
    if (this.held?.container !== container) this.held = { container, release: container.hold() };
    return container;
  }

  /** Lets the container expire. With `keep` off, it goes at once. */
  async leave(keep: boolean): Promise<void> {
    const { held } = this;
    held?.release();
    if (!keep) await this.delete();
  }

  private async find(signal: AbortSignal): Promise<RunningContainer | undefined> {
    const { app, caller, saved, project } = this.options;
    const container = await app.containers.find(caller, saved.id, signal);
    // A missing baseline means that copying the project in was interrupted.
    if (!container || (project && !saved.state.baseline)) return undefined;
    try {
      await container.whenReady(signal, () => container.status());
      return container;
    } catch (error) {
      if (hasErrorCode(error, "container_expired")) return undefined;
      throw error;
    }
  }

  private async create(signal: AbortSignal): Promise<RunningContainer> {
    const { app, caller, saved, project, screen } = this.options;
    const wasReplaced = saved.state.lastResponseId !== undefined;
    if (wasReplaced && !saved.state.isLocal)
      screen.line("The earlier container is gone, with its files. This is a new one.", "yellow");
    await this.delete();
    saved.save({ wasReplaced, baseline: undefined });
    const request = { name: "agent", shell_mode: "persistent", on_idle: "expire" } as const;
    const container = await app.containerFactory.create(caller, request, { id: saved.id, signal });
    if (project) screen.line(`Copied ${project.root} in: ${await project.copyIn(container, signal)}.`, "dim");
    return container;
  }

  private async delete(): Promise<void> {
    const { app, caller, saved } = this.options;
    if (await app.store.containers.find(caller.tenant, saved.id)) await app.containers.delete(caller.tenant, saved.id);
  }
}
