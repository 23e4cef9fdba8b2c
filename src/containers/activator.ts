import type { Duplex } from "node:stream";
import type { PortAddress } from "../peers/peer-ports.js";
import type { Claim, Pool } from "../sandbox/pool.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { ContainerRow } from "../store/tables.js";
import { type Admission, oneContainer } from "./admission.js";
import { storedConfig } from "./config.js";
import type { Snapshots } from "./files/snapshots.js";
import { attachLinks } from "./network/links.js";
import type { Networks } from "./network/networks.js";
import type { OwnedContainers } from "./owned-containers.js";
import { RunningContainer, type RunningContainerDeps } from "./running-container.js";
import { SANDBOX } from "./sandbox-handle.js";
import { attachService } from "./service.js";
import { finishSandboxStart, provideUserAlias, requireShell } from "./setup-steps.js";

export interface ActivatorDeps {
  owned: OwnedContainers;
  admission: Admission;
  runtime: Runtime;
  pool: Pool;
  networks: Networks;
  snapshots: Snapshots;
  forContainers: RunningContainerDeps;
  connectLink(address: PortAddress): Promise<Duplex>;
}

/** Makes a `RunningContainer` of a row and a sandbox, whether the container is new, adopted or woken. */
export class Activator {
  constructor(private readonly deps: ActivatorDeps) {}

  register(row: ContainerRow, claim: Claim, releaseCapacity: () => void): RunningContainer {
    const { owned, pool, forContainers } = this.deps;
    const container = new RunningContainer(row, claim, forContainers);
    owned.add(container);
    container.ended.addEventListener("abort", () => {
      if (container.state.type === "ended") pool.launcher.discard(claim);
      else claim.sandbox.disconnect();
      releaseCapacity();
    });
    return container;
  }

  /** Registers, in order, what must be done before the sandbox is used. Each step is safe to repeat. */
  setUp(container: RunningContainer, secrets?: string[]): void {
    const { owned, runtime, networks, snapshots, connectLink } = this.deps;
    networks.attach(container, secrets);
    finishSandboxStart(container, runtime);
    requireShell(container);
    provideUserAlias(container);
    snapshots.restoreInto(container);
    snapshots.restoreServiceFiles(container);
    attachLinks(container, { hold: (id) => owned.peek(container.tenant, id)?.hold(), connect: connectLink });
    attachService(container);
  }

  /** Takes over stored containers. A channel is reopened on first use, or at once if the container has a network. */
  adopt(rows: ContainerRow[], secrets?: string[]): void {
    const { admission, pool, forContainers } = this.deps;
    const adopted = rows.map((row) => {
      const { spec, mayNotExist } = storedConfig(row);
      const claim = pool.launcher.adopt(row.sandbox_id, mayNotExist ? spec : undefined);
      return this.register(row, claim, admission.occupy(row.tenant, oneContainer(spec)));
    });
    for (const container of adopted) {
      container[SANDBOX].claim.started
        .catch(() => forContainers.onLost(container, "could not be started"))
        .catch(() => {});
      this.setUp(container, secrets);
    }
  }
}
