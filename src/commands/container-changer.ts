import type { Caller } from "../access/caller.js";
import { storeMetadata } from "../containers/config.js";
import type { Containers } from "../containers/containers.js";
import { resolveNetwork } from "../containers/network/network-config.js";
import type { Networks } from "../containers/network/networks.js";
import { resolveChanges } from "../containers/options.js";
import { resize } from "../containers/resize.js";
import type { RunningContainer } from "../containers/running-container.js";
import type { ContainerChanges } from "../protocol/containers.js";
import { errors } from "../protocol/errors.js";
import type { LogWarning, Warning } from "../protocol/warnings.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { Store } from "../store/store.js";
import { KeyedMutex } from "../util/mutex.js";
import { findWarnings } from "./container-factory.js";

export interface ContainerChangerDeps {
  containers: Containers;
  runtime: Runtime;
  networks: Networks;
  store: Store;
  logWarning: LogWarning;
}

export interface Changed {
  /** After a restart, this is another object for the same id. */
  container: RunningContainer;
  warnings: Warning[];
}

/** The one way to change a container's options. It is in this folder because `env` bears on what the gate permits. */
export class ContainerChanger {
  private readonly changing = new KeyedMutex();

  constructor(private readonly deps: ContainerChangerDeps) {}

  /** Every value is checked before any is changed. */
  change(caller: Caller, id: string, asked: ContainerChanges, signal: AbortSignal): Promise<Changed> {
    return this.changing.run(id, () => this.apply(caller, id, asked, signal), signal);
  }

  private async apply(caller: Caller, id: string, asked: ContainerChanges, signal: AbortSignal): Promise<Changed> {
    const { containers, networks, logWarning } = this.deps;
    const { settings } = caller;
    const capacity = await containers.engineCapacity();
    let container = await containers.open(caller, id, signal);
    const { spec, ...changes } = resolveChanges(asked, container.config, settings, capacity);
    if (asked.network_policy) resolveNetwork(asked.network_policy, settings);
    if (changes.env) await this.assertNoApprovalWaits(id);
    if (spec) container = await resize(this.deps, caller, container, spec, signal);

    const warnings = changes.env
      ? findWarnings(settings, { ...container.config, ...changes }, container.config.service)
      : undefined;
    for (const each of warnings ?? []) logWarning(each, { container: id });
    const release = container.hold();
    try {
      container.ended.throwIfAborted();
      if (Object.keys(changes).length > 0) {
        await container.updateConfig({ ...changes, ...(warnings && { warnings }) });
        await container.renewDeadline();
      }
      const metadata = asked.metadata && storeMetadata(asked.metadata);
      if (metadata && metadata !== container.row.metadata) await container.updateRow({ metadata });
      if (asked.network_policy) await networks.change(container, asked.network_policy, settings);
      return { container, warnings: warnings ?? [] };
    } finally {
      release();
    }
  }

  /** An operator has been shown the call with the variables that it has now. */
  private async assertNoApprovalWaits(id: string): Promise<void> {
    if ((await this.deps.store.approvals.awaited()).some(({ container_id }) => container_id === id))
      throw errors.conflict(
        "container_in_use",
        "'env' cannot change while a command waits for an operator's approval. Try again when that is decided.",
      );
  }
}
