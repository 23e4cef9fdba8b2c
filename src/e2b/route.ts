import type { Request, Response } from "express";
import type * as z from "zod";
import type { Caller } from "../access/caller.js";
import type { TokenUse } from "../access/container-tokens.js";
import type { RunningContainer } from "../containers/running-container.js";
import type { E2bDeps } from "./deps.js";

export interface Call {
  deps: E2bDeps;
  caller: Caller;
  /** The container that the path or a header names. */
  containerId: string;
  request: Request;
  response: Response;
  /** Fires when the client goes away, or the server stops. */
  signal: AbortSignal;
}

/** A route of E2B's control plane, which takes an API key. `:sandboxID` in its path names the container. */
export interface ControlRoute {
  method: "get" | "post" | "put" | "delete";
  paths: string[];
  /** Lets a POST through on a full disk, as every DELETE is. */
  storesNothingNew?: boolean;
  /** Resolves with the status and the JSON of the answer. */
  handle(call: Call): Promise<[status: number, body?: unknown]>;
}

export interface SandboxCall extends Call {
  container: RunningContainer;
  /** Reads the body, which is JSON, or one frame of it for a streamed RPC. */
  readBody<Body>(schema: z.ZodType<Body>): Promise<Body>;
}

/** A route of a sandbox itself, which takes one of that sandbox's tokens. */
export interface SandboxRoute {
  method: "get" | "post" | "delete";
  path: string;
  /** The token that it needs, if that is not the one for commands. */
  token?: TokenUse;
  /** Resolves with the answer as JSON, or with nothing if it has written the answer itself. */
  handle(call: SandboxCall): Promise<unknown>;
}
