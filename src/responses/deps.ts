import type { FetchLike } from "@modelcontextprotocol/client";
import type { Logger } from "pino";
import type { MemoryBudget } from "../access/memory-budget.js";
import type { CutPoints } from "../agent/compaction/cut-points.js";
import type { Approvals } from "../approvals/approvals.js";
import type { ContainerChanger } from "../commands/container-changer.js";
import type { ContainerFactory } from "../commands/container-factory.js";
import type { Gate } from "../commands/gate.js";
import type { Containers } from "../containers/containers.js";
import type { Environments } from "../containers/environment.js";
import type { ContainerInputs } from "../containers/files/container-inputs.js";
import type { ModelRouter } from "../models/router.js";
import type { Servers } from "../peers/servers.js";
import type { LogWarning } from "../protocol/warnings.js";
import type { Store } from "../store/store.js";
import type { CallLogs } from "../turn-log/call-log.js";
import type { Redactor } from "../turn-log/redactor.js";
import type { TurnLog } from "../turn-log/writer.js";
import type { KeyedMutex } from "../util/mutex.js";
import type { Attachments } from "./attachments.js";
import type { ContextWindows } from "./input/context-windows.js";
import type { HistoryCache } from "./input/history-cache.js";

/** What responses depend on. */
export interface ResponseDeps {
  store: Store;
  memory: MemoryBudget;
  historyCache: HistoryCache;
  cutPoints: CutPoints;
  servers: Servers;
  containers: Containers;
  containerFactory: ContainerFactory;
  gate: Gate;
  inputs: ContainerInputs;
  containerChanger: ContainerChanger;
  /** Requests with one session key, or of one conversation, look for their container one at a time. */
  workspaceLocks: KeyedMutex;
  environments: Environments;
  models: ModelRouter;
  windows: ContextWindows;
  attachments: Attachments;
  approvals: Approvals;
  turnLog: TurnLog;
  callLogs: CallLogs;
  redactor: Redactor;
  /** For addresses that a request names. */
  outboundFetch: FetchLike;
  log: Logger;
  logWarning: LogWarning;
}
