import type { Command } from "commander";
import { findOwnerKey, keyFile } from "../app/server.js";
import { localBaseUrl } from "../protocol/addresses.js";
import type { ErrorBody } from "../protocol/error-body.js";
import { messageOf } from "../protocol/errors.js";
import { escapeControlCharacters } from "../util/escape.js";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

export interface ConnectionFlags {
  url?: string;
}

const TIMEOUT_MS = 30_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export const withConnectionFlags = (command: Command): Command =>
  withSettingFlags(command, ["data_dir", "port"])
    .option("--url <url>", "base URL of a server elsewhere")
    .option("--api-key <key>", "its key (or SHELLYARD_API_KEY)");

/** A running server: the one that the settings describe, or the one at `--url`. */
export class Connection {
  constructor(
    readonly baseUrl: string,
    readonly apiKey: string,
  ) {}

  async request<Reply>(method: string, path: string, body?: object): Promise<Reply> {
    const response = await fetch(this.baseUrl + path, {
      method,
      headers: { authorization: `Bearer ${this.apiKey}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((error: Error) => {
      throw new Error(
        `No server answers at ${this.baseUrl} (${messageOf(error.cause ?? error)}). Start one with 'shellyard serve', or give its --port or --url.`,
      );
    });
    const reply = (await response.json().catch(() => undefined)) as { error?: ErrorBody } | undefined;
    if (response.ok && reply) return reply as Reply;
    if (response.status === 401)
      throw new Error(`The server at ${this.baseUrl} refuses the key. Give its --api-key, or its --data-dir.`);
    const strange = `${this.baseUrl} does not answer as Shellyard does (status ${response.status}). Check --url or --port.`;
    throw new Error(escapeControlCharacters(reply?.error?.message ?? strange));
  }
}

export function connect(flags: ConnectionFlags): Connection {
  const settings = loadSettingsFromFlags(flags);
  const url = flags.url === undefined ? new URL(localBaseUrl(settings.host, settings.port)) : parseUrl(flags.url);
  // The data folder's key is this machine's, and is not sent to another unasked.
  const isOwn = flags.url === undefined || LOOPBACK.test(url.hostname);
  const key = isOwn ? findOwnerKey(settings)?.value : settings.api_key;
  if (key) return new Connection(url.href, key);
  throw new Error(
    isOwn
      ? `There is no key in ${keyFile(settings.data_dir)}. Start 'shellyard serve', or give the server's --data-dir or --api-key.`
      : `Give the key of ${url.href} with --api-key or SHELLYARD_API_KEY.`,
  );
}

function parseUrl(text: string): URL {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text))
    throw new Error("--url: expected a URL such as http://127.0.0.1:8787/v1.");
  const { origin, pathname } = new URL(text);
  return new URL(`${origin}${pathname.replace(/(\/v1)?\/*$/, "")}/v1`);
}
