import type { PortState } from "../../protocol/service.js";

export const LOOPBACK = "127.0.0.1";

export interface ThreadData {
  baseUrl: string;
  apiKey: string;
}

/** What the forwarding thread is asked. `path` is the route of a container's port. */
export type ForwardRequest = { id: number } & ({ type: "open"; path: string; localPort: number } | { type: "close" });

export interface Failure {
  message: string;
  code: string | null;
  status: number | undefined;
}

export type ForwardEvent =
  | { type: "opened"; port: number; target: PortState }
  | { type: "closed" }
  | { type: "failed"; failure: Failure }
  | { type: "connection_failed"; failure: Failure };
