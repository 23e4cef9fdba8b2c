import type { Request, Response } from "express";
import type * as z from "zod";
import type { Caller } from "../access/caller.js";
import type { KeyedRequest } from "../access/idempotency.js";
import type { Reservation } from "../access/memory-budget.js";
import type { Warning } from "../protocol/warnings.js";

type ParamsOf<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Record<Name, string> & ParamsOf<Rest>
  : unknown;

export interface Context<Params = unknown, Body = unknown, Query = unknown> {
  caller: Caller;
  /** The caller's tenant. */
  tenant: string;
  params: Params;
  body: Body;
  query: Query;
  /** Fires when the client goes away, or the server stops. */
  signal: AbortSignal;
  /** Holds the body, and whatever else the request reads, until its answer has been sent. */
  memory: Reservation;
  /** The mistakes that the body seems to have. They are logged and put in the header already. */
  warnings: Warning[];
  request: Request;
  response: Response;
}

export type Answer = (request: Request, response: Response, signal: AbortSignal) => Promise<void>;

/** One route under `/v1`. The same table serves requests and makes the OpenAPI document. */
export interface Route<Path extends string = string, Body = unknown, Query = unknown, Reply extends object = object> {
  method: "get" | "post" | "put" | "delete";
  /** Parameters are written `{name}`. */
  path: Path;
  summary: string;
  body?: z.ZodType<Body>;
  /** Describes a multipart body, which the handler reads from the request itself. */
  form?: z.ZodType;
  /** The content type of a body that the handler reads as a stream, in place of any JSON. */
  streams?: string;
  query?: z.ZodType<Query>;
  /** Such a request is left out of the log and the metrics, and a stopping server does not wait for it. */
  isMonitoring?: boolean;
  /** Lets a POST through on a full disk, as every DELETE is. */
  storesNothingNew?: boolean;
  returns: z.ZodType<Reply> | "bytes";
  /** Resolves with the answer as JSON, or with nothing if it has written the answer itself. */
  handle(context: Context<ParamsOf<Path>, Body, Query>): Promise<NoInfer<Reply> | undefined>;
}

export const route = <Path extends string, Body = unknown, Query = unknown, Reply extends object = never>(
  definition: Route<Path, Body, Query, Reply>,
): Route => definition as unknown as Route;

export const keyed = ({ tenant, body, signal, request }: Context): KeyedRequest => ({
  tenant,
  key: request.get("idempotency-key"),
  content: [request.path, body],
  signal,
});

/** Tells the SDKs not to retry by themselves, since a retry would run a command again. */
export function forbidRetry(response: Response): void {
  if (!response.headersSent) response.setHeader("x-should-retry", "false");
}
