import { formatTarget } from "./domains.js";

export const isEverywhere = (host: string): boolean => host === "0.0.0.0" || host === "::";

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d+){3}|\[?::1\]?)$/.test(host);

export const toUrl = (host: string, port: number): string => `http://${formatTarget({ host, port })}`;

/** Where a client on the same machine finds a server that listens there. */
export const localBaseUrl = (host: string, port: number): string =>
  `${toUrl(isEverywhere(host) ? "127.0.0.1" : host, port)}/v1`;

/** Stands for the flag `--url`, which is no setting of a server. */
export const URL_VARIABLE = "SHELLYARD_URL";
