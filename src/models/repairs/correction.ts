import type { Warning } from "../../protocol/warnings.js";
import { sha256 } from "../../util/hash.js";
import { memoize } from "../../util/memoize.js";
import type { ModelRequest, ToolDefinition } from "../model.js";
import type { UpstreamError } from "../upstream-errors.js";
import type { Repair } from "./repair.js";

/** A change to the requests for a server that refuses them as they are. */
export interface Correction {
  repair: Repair;
  matchesError(error: UpstreamError): boolean;
  /** Without it, the adapter finds the correction's name in its dialect. */
  apply?(request: ModelRequest): ModelRequest | Promise<ModelRequest>;
  /**
   * Names the later requests that need it too, or none. Without it, all do. A change that loses something must have it,
   * so that one tenant's refused request costs no other.
   */
  lesson?(request: ModelRequest): string | undefined;
  /** For a change that the client would notice. */
  warning?: Warning;
}

/** Returns a test for a refusal that has all of these signs. A chat template's refusal often comes as a failure. */
export const says =
  (...signs: RegExp[]) =>
  (error: UpstreamError): boolean =>
    error.isUnexplained && signs.every((sign) => sign.test(`${error.param ?? ""} ${error.upstreamMessage}`));

export const toolsDigest = memoize((tools: ToolDefinition[]) => sha256(JSON.stringify(tools)));
