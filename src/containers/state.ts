import type { ApiError } from "../protocol/errors.js";

/** Where a container is in its life. It only moves down this list, and the last three states are final. */
export type ContainerState =
  /** It is stored, and its sandbox is not up yet. */
  | { type: "starting" }
  | { type: "running" }
  /** Only its row and its files remain. A wake makes a new `RunningContainer` of them. */
  | { type: "parked" }
  /** This server has let go of it. Its row and its sandbox stay, for a peer or the next server to adopt. */
  | { type: "handed_over" }
  /** It was deleted, has expired or is lost. `reason` is the error that a request for it gets. */
  | { type: "ended"; reason: ApiError };
