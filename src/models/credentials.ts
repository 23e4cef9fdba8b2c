import { unescape as percentDecode } from "node:querystring";
import { SettingsError } from "../settings/load.js";
import type { UpstreamSettings } from "../settings/upstream.js";
import { maskSecrets } from "../util/text.js";

/** Where requests go, and what proves who sends them. */
export interface Credentials {
  /** Without user, password or query, so it is safe to show. */
  url: string;
  headers: Record<string, string>;
  query: Record<string, string>;
  secrets: string[];
  redact(text: string): string;
}

const SECRET_NAME = /key|token|secret|auth|sig|code|password|cookie/i;
/** A shorter one is a placeholder, and removing it would garble ordinary words. */
const MIN_SECRET_LENGTH = 4;

export function readCredentials(settings: UpstreamSettings, env: NodeJS.ProcessEnv): Credentials {
  const key = settings.key_env ? env[settings.key_env]?.trim() : settings.key;
  if (settings.key_env && !key) {
    // The name is left out unless it looks like one, in case the key itself was written there.
    const variable = /^[A-Z_][A-Z0-9_]*$/.test(settings.key_env) ? ` (${settings.key_env})` : "";
    throw new SettingsError(`The upstream '${settings.name}': the variable that key_env names${variable} is not set.`);
  }

  const url = new URL(settings.url);
  const password = percentDecode(url.password);
  const query = { ...Object.fromEntries(url.searchParams), ...settings.query };
  const headers: Record<string, string> = {};
  const login = Buffer.from(`${percentDecode(url.username)}:${password}`).toString("base64");
  if (url.username) headers.authorization = `Basic ${login}`;
  if (key) headers[settings.key_header?.toLowerCase() ?? "authorization"] = settings.key_header ? key : `Bearer ${key}`;
  for (const [name, value] of Object.entries(settings.headers)) headers[name.toLowerCase()] = value;
  for (const [name, value] of Object.entries(headers)) {
    if (/^[\x20-\x7e]*$/.test(value)) continue;
    throw new SettingsError(`The upstream '${settings.name}': its key or header '${name}' is not one line of ASCII.`);
  }

  const secrets = [...Object.entries(headers), ...Object.entries(query)]
    .flatMap(([name, value]) => (SECRET_NAME.test(name) ? [value.replace(/^(Bearer|Basic) /i, "")] : []))
    .concat(key ?? "", password, settings.proxy ? percentDecode(new URL(settings.proxy).password) : "")
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, encodeURIComponent(secret)]);
  return {
    url: url.origin + url.pathname.replace(/\/+$/, ""),
    headers,
    query,
    secrets,
    redact: (text) => maskSecrets(text, secrets, "[hidden]"),
  };
}
