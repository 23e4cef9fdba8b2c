import { SettingsError } from "../settings/load.js";
import type { Settings } from "../settings/schema.js";
import { type UpstreamSettings, upstreamSettings } from "../settings/upstream.js";
import { Upstream } from "./upstream.js";

export interface Route {
  upstream: Upstream;
  /** The name that the upstream knows. */
  model: string;
}

/** The `upstreams` list in its order, then `upstream_url`, which takes every name. */
export function createUpstreams(settings: Settings, senderId: string, env: NodeJS.ProcessEnv): Upstream[] {
  const shared = { limits: settings, senderId, env };
  const upstreams = settings.upstreams.map((entry, index, all) => {
    if (all.findIndex(({ name }) => name === entry.name) < index) {
      throw new SettingsError(`Two upstreams have the name '${entry.name}'. Give each its own.`);
    }
    const setting = (key: string) => `the ${key} of the upstream '${entry.name}'`;
    const keySetting = entry.key_env ?? setting("key");
    return new Upstream(entry, {
      ...shared,
      settingNames: {
        urlSetting: setting("url"),
        keySetting,
        apiSetting: setting("api"),
        proxySetting: entry.proxy && setting("proxy"),
      },
    });
  });
  if (!settings.upstream_url) return upstreams;

  const { upstream_url: url, upstream_key: key, upstream_api: api, upstream_proxy: proxy } = settings;
  const settingNames = {
    urlSetting: "SHELLYARD_UPSTREAM_URL",
    keySetting: "SHELLYARD_UPSTREAM_KEY",
    apiSetting: "SHELLYARD_UPSTREAM_API",
    proxySetting: proxy && "SHELLYARD_UPSTREAM_PROXY",
  };
  const fallback = upstreamSettings.parse({ name: "upstream", url, key, api, proxy });
  return [...upstreams, new Upstream(fallback, { ...shared, settingNames })];
}

export const exactNames = ({ models = [], aliases }: UpstreamSettings): string[] => [
  ...Object.keys(aliases),
  ...models.filter((name) => !name.includes("*")),
];

export const namePatterns = ({ models, aliases }: UpstreamSettings): string[] =>
  models?.filter((name) => name.includes("*")) ?? (Object.keys(aliases).length === 0 ? ["*"] : []);

/** An exact name wins over any pattern. Among equals, the first upstream wins. */
export function findRoute(upstreams: Upstream[], name: string): Route | undefined {
  const upstream =
    upstreams.find(({ settings }) => exactNames(settings).includes(name)) ??
    upstreams.find(({ settings }) => namePatterns(settings).some((pattern) => matches(pattern, name)));
  return upstream && { upstream, model: new Map(Object.entries(upstream.settings.aliases)).get(name) ?? name };
}

function matches(pattern: string, name: string): boolean {
  const [head = "", ...pieces] = pattern.split("*");
  const tail = pieces.pop() ?? "";
  let position = head.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return name.startsWith(head) && name.slice(position).endsWith(tail);
}
