import { isDeepStrictEqual } from "node:util";
import type { Caller } from "../../access/caller.js";
import { resolveNetwork } from "../../containers/network/network-config.js";
import { assertSameOptions } from "../../containers/options.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { OwnedByPeerError } from "../../peers/servers.js";
import type { AutoContainerOptions } from "../../protocol/containers.js";
import { ApiError } from "../../protocol/errors.js";
import { type Warning, warnings } from "../../protocol/warnings.js";
import type { ContainerKey } from "../../store/container-store.js";
import type { ResponseDeps } from "../deps.js";
import type { ContainerRequest } from "./container-request.js";

/** The container in which a response's tools run. */
export interface Workspace {
  container: RunningContainer;
  /** Set if the earlier turns ran in another container: this one is new, or is an old one that a key has led to. */
  replacement: "new" | "old" | undefined;
  warnings: Warning[];
  /** Lets the container idle again. */
  release(): void;
  /** Deletes a container that was made for this request, unless another has found it since. Resolves with whether it did. */
  discardIfNew(): Promise<boolean>;
}

/** What leads a request without a container's id back to its container. */
export interface ContainerLookup {
  /** From the header. The option of the same name comes first. */
  sessionKey: string | undefined;
  /** The container that the history last used. */
  lastContainerId: string | null;
  conversationId: string | undefined;
}

/** A peer can take a key between the look for it and the write. The next attempt then finds that peer's container. */
const MAX_ATTEMPTS = 3;

/** Finds the container that a request continues in, or creates one, and gives it the request's options, files and skills. */
export class WorkspaceOpener {
  constructor(
    private readonly deps: ResponseDeps,
    private readonly caller: Caller,
    private readonly signal: AbortSignal,
  ) {}

  async open({ id, options }: ContainerRequest, lookup: ContainerLookup): Promise<Workspace> {
    const { deps, caller, signal } = this;
    if (id) return this.continueIn(await deps.containers.open(caller, id, signal), options);

    const session = options.session ?? lookup.sessionKey;
    const key = session ? { session } : lookup.conversationId ? { conversation_id: lookup.conversationId } : undefined;
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.whileLocked(key, () => this.findOrCreate(options, key, lookup.lastContainerId), signal);
      } catch (error) {
        const mayHaveLost =
          key && !(error instanceof ApiError || error instanceof OwnedByPeerError) && attempt < MAX_ATTEMPTS;
        if (!mayHaveLost || !(await deps.store.containers.findByKey(caller.tenant, key))) throw error;
      }
    }
  }

  private async findOrCreate(
    options: AutoContainerOptions,
    key: ContainerKey | undefined,
    lastId: string | null,
  ): Promise<Workspace> {
    const { deps, caller, signal } = this;
    const keyedId = key && (await deps.store.containers.findByKey(caller.tenant, key))?.id;
    const found =
      key && "session" in key
        ? ((await this.find(keyedId)) ?? (await this.giveSessionKey(lastId, key.session)))
        : ((await this.find(lastId)) ?? (await this.find(keyedId)));
    if (found) {
      const workspace = await this.continueIn(found, options, this.checkKeptNetwork(found, options));
      return lastId === null || lastId === found.id ? workspace : { ...workspace, replacement: "old" };
    }

    const container = await deps.containerFactory.create(
      caller,
      { ...options, name: "auto", session: undefined },
      { signal, auto: { key }, waitsUntilReady: false },
    );
    const discard = async () =>
      !container.wasOpened && (await deps.containers.delete(caller.tenant, container.id)).deleted;
    return {
      container,
      replacement: (lastId ?? keyedId) ? "new" : undefined,
      warnings: container.config.warnings ?? [],
      release: container.hold(),
      discardIfNew: () => this.whileLocked(key, discard),
    };
  }

  private async continueIn(
    opened: RunningContainer,
    options: AutoContainerOptions,
    networkWarnings: Warning[] = [],
  ): Promise<Workspace> {
    const { deps, caller, signal } = this;
    assertSameOptions(options, opened.id, opened.config);
    const { container, warnings } = await deps.containerChanger.change(caller, opened.id, options, signal);
    const release = container.hold();
    try {
      await deps.inputs.attachAll(container, options, signal);
    } catch (error) {
      release();
      throw error;
    }
    for (const each of networkWarnings) deps.logWarning(each, { container: container.id });
    return {
      container,
      replacement: undefined,
      warnings: [...networkWarnings, ...warnings],
      release,
      discardIfNew: async () => false,
    };
  }

  private async find(id: string | null | undefined): Promise<RunningContainer | undefined> {
    return id ? this.deps.containers.find(this.caller, id, this.signal) : undefined;
  }

  /** A client that begins to send a key in the middle of a conversation keeps its files. */
  private async giveSessionKey(id: string | null, session: string): Promise<RunningContainer | undefined> {
    const row = id ? await this.deps.store.containers.find(this.caller.tenant, id) : undefined;
    const container = row?.session === null ? await this.find(id) : undefined;
    return (await container?.takeSession(session)) ? container : undefined;
  }

  private checkKeptNetwork({ id, config }: RunningContainer, { network_policy }: AutoContainerOptions): Warning[] {
    const isKept = !network_policy && config.network.type === "allowlist";
    const isDefault = isDeepStrictEqual(config.network, resolveNetwork(undefined, this.caller.settings));
    return isKept && !isDefault ? [warnings.networkPolicyKept(id)] : [];
  }

  private whileLocked<Result>(key: ContainerKey | undefined, work: () => Promise<Result>, signal?: AbortSignal) {
    return key ? this.deps.workspaceLocks.run(JSON.stringify([this.caller.tenant, key]), work, signal) : work();
  }
}
