import type { Logger } from "pino";
import type { Caller } from "../access/caller.js";
import type { Reservation } from "../access/memory-budget.js";
import type { Approvals } from "../approvals/approvals.js";
import type { ContainerFactory } from "../commands/container-factory.js";
import type { Gate } from "../commands/gate.js";
import type { Containers } from "../containers/containers.js";

/** What the MCP tools depend on. */
export interface McpDeps {
  containers: Containers;
  containerFactory: ContainerFactory;
  gate: Gate;
  approvals: Approvals;
  /** Its secret seals the state that a client holds while its user is asked. */
  store: { secret: string };
  log: Logger;
}

/** One client: over HTTP for a single request, over stdio for the life of the process. */
export interface Connection {
  deps: McpDeps;
  caller: Caller;
  /** Fires when the client goes away, or the server stops. */
  signal: AbortSignal;
  /** Absent over stdio, where the process serves one client. */
  memory?: Reservation;
}
