import type { ContainerTokens } from "../access/container-tokens.js";
import type { ContainerChanger } from "../commands/container-changer.js";
import type { ContainerFactory } from "../commands/container-factory.js";
import type { Gate } from "../commands/gate.js";
import type { Containers } from "../containers/containers.js";
import type { Snapshots } from "../containers/files/snapshots.js";
import type { LogWarning } from "../protocol/warnings.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { Store } from "../store/store.js";
import type { TurnLog } from "../turn-log/writer.js";

/** The parts of the server that E2B's protocol is translated to. */
export interface E2bDeps {
  settings: Settings;
  store: Store;
  runtime: Runtime;
  containers: Containers;
  containerFactory: ContainerFactory;
  containerChanger: ContainerChanger;
  snapshots: Snapshots;
  gate: Gate;
  tokens: ContainerTokens;
  turnLog: TurnLog;
  logWarning: LogWarning;
}
