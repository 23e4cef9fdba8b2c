import { existsSync, readFileSync } from "node:fs";
import type { ImageBuildOptions } from "dockerode";
import type { Settings } from "../../settings/schema.js";
import { messageOf } from "../../util/errors.js";
import { parseImageName } from "../image-name.js";
import { type Proxies, readCliConfig } from "./cli-config.js";
import { findCredentials } from "./credentials.js";
import type { Engine } from "./engine.js";

export type BuildSettings = Partial<Pick<Settings, "build_network" | "outbound_proxy" | "outbound_ca">>;

/** What a build needs in order to reach its base image and its packages. */
export interface BuildAccess {
  options: Pick<ImageBuildOptions, "networkmode" | "buildargs" | "registryconfig">;
  certificates: string;
}

const ON_LOOPBACK = /^(\w+:\/\/)?([^/]*@)?(localhost|127\.[\d.]+|\[::1\])([:/]|$)/i;

export async function findBuildAccess(
  engine: Engine,
  baseImage: string | undefined,
  settings: BuildSettings,
  onProgress: (line: string) => void,
): Promise<BuildAccess> {
  const { env } = process;
  // A broken configuration must not stand in the way of a build that needs none.
  const without = (what: string) => (error: unknown) => onProgress(`Building without ${what}: ${messageOf(error)}.`);
  const networkmode = settings.build_network ?? (await defaultNetwork(engine));
  const proxies = await findProxies(engine, networkmode, settings).catch(without("a proxy"));
  const login = baseImage && (await findCredentials(parseImageName(baseImage).registry, env).catch(without("a login")));
  const files = [settings.outbound_ca, env.NODE_EXTRA_CA_CERTS].flatMap((file) =>
    file && existsSync(file) ? file : [],
  );
  return {
    options: {
      networkmode,
      buildargs: proxies ? toVariables(proxies) : {},
      ...(login && { registryconfig: { [login.serveraddress]: { username: "", password: "", ...login } } }),
    },
    certificates: files.map((file) => `\n${readFileSync(file, "utf8")}\n`).join(""),
  };
}

/** An engine that runs without its bridge has no other way to reach the packages. */
async function defaultNetwork({ docker }: Engine): Promise<string> {
  return (await docker.listNetworks()).some(({ Driver }) => Driver === "bridge") ? "default" : "host";
}

async function findProxies({ host }: Engine, network: string, { outbound_proxy }: BuildSettings): Promise<Proxies> {
  const { proxies } = readCliConfig(process.env);
  const configured = proxies?.[host] ?? proxies?.default;
  if (configured) return configured;

  const variable = (name: string) => process.env[name] || process.env[name.toUpperCase()];
  // In a network of its own, a build would look for such a proxy on its own loopback.
  const ifReachable = (url: string | undefined) =>
    url && (network === "host" || !ON_LOOPBACK.test(url)) ? url : undefined;
  return {
    httpProxy: ifReachable(outbound_proxy ?? variable("http_proxy")),
    httpsProxy: ifReachable(outbound_proxy ?? variable("https_proxy")),
    noProxy: variable("no_proxy"),
  };
}

/** The engine takes these names with no `ARG`, and keeps them out of the image. */
function toVariables({ httpProxy, httpsProxy, noProxy }: Proxies): Record<string, string> {
  const given = Object.entries({ http_proxy: httpProxy, https_proxy: httpsProxy, no_proxy: noProxy });
  return Object.fromEntries(
    given.flatMap(([name, value]) => (value ? [name, name.toUpperCase()].map((spelling) => [spelling, value]) : [])),
  );
}
