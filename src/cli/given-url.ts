import { URL_VARIABLE } from "../protocol/addresses.js";

export interface ConnectionFlags {
  url?: string;
  port?: string;
  dataDir?: string;
}

/** A flag that names a server of this machine wins over the variable, as any flag does. */
export const givenUrl = ({ url, port, dataDir }: ConnectionFlags): string | undefined =>
  url ?? ((port ?? dataDir) === undefined ? process.env[URL_VARIABLE] || undefined : undefined);
