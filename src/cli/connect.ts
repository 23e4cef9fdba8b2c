import type { Command } from "commander";
import { findOwnerKey, keyFile } from "../access/owner-key.js";
import { ShellyardError } from "../client/error.js";
import { Transport, toBaseUrl } from "../client/transport.js";
import { isLoopback, localBaseUrl } from "../protocol/addresses.js";
import { codeOf, messageOf } from "../util/errors.js";
import { escapeControlCharacters } from "../util/escape.js";
import { type ConnectionFlags, givenUrl } from "./given-url.js";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

const TIMEOUT_MS = 30_000;

export const withConnectionFlags = (command: Command): Command =>
  withSettingFlags(command, ["data_dir", "port"])
    .option("--url <url>", "base URL of a server elsewhere (or SHELLYARD_URL)")
    .option("--api-key <key>", "its key (or SHELLYARD_API_KEY)");

/** A running server: the one that the settings describe, or the one at `--url`. */
export class Connection extends Transport {
  /** Adds a timeout to the library's client, and words its errors in terms of flags. */
  override async json<Reply>(method: string, path: string, body?: object): Promise<Reply> {
    try {
      return await super.json<Reply>(method, path, body, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    } catch (error) {
      throw new Error(this.describeFailure(error));
    }
  }

  private describeFailure(error: unknown): string {
    const status = error instanceof ShellyardError ? error.status : undefined;
    if (status === undefined) {
      const cause = messageOf((error instanceof Error && error.cause) || error);
      return `No server answers at ${this.baseUrl} (${cause}). Start one with 'shellyard serve', or give its --port or --url.`;
    }
    if (status === 401) return `The server at ${this.baseUrl} refuses the key. Give its --api-key, or its --data-dir.`;
    if (codeOf(error) === "connection_failed")
      return `${this.baseUrl} does not answer as Shellyard does (status ${status}). Check --url or --port.`;
    return escapeControlCharacters(messageOf(error));
  }
}

export function connect(flags: ConnectionFlags): Connection {
  const settings = loadSettingsFromFlags(flags);
  const given = givenUrl(flags);
  const url = given === undefined ? new URL(localBaseUrl(settings.host, settings.port)) : parseUrl(given);
  // The data folder's key is this machine's, and is not sent to another unasked.
  const isOwn = given === undefined || isLoopback(url.hostname);
  const key = isOwn ? findOwnerKey(settings)?.value : settings.api_key;
  if (key) return new Connection(url.href, key);
  throw new Error(
    isOwn
      ? `There is no key in ${keyFile(settings.data_dir)}. Start 'shellyard serve', or give the server's --data-dir or --api-key.`
      : `Give the key of ${url.href} with --api-key or SHELLYARD_API_KEY.`,
  );
}

function parseUrl(text: string): URL {
  const baseUrl = toBaseUrl(text);
  if (!baseUrl) throw new Error("--url or SHELLYARD_URL: expected a URL such as http://127.0.0.1:8787/v1.");
  return new URL(baseUrl);
}
