import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { parseJson } from "../../util/json.js";

const text = z.string().optional();
const proxies = z.object({ httpProxy: text, httpsProxy: text, noProxy: text });
export type Proxies = z.infer<typeof proxies>;

const cliConfig = z.object({
  auths: z.record(z.string(), z.object({ auth: text, username: text, password: text, identitytoken: text })).nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
  credsStore: text,
  /** By the engine's address, or under `default`. */
  proxies: z.record(z.string(), proxies).nullish(),
});

/** Reads the Docker CLI's `config.json`. The engine knows nothing of it, so its clients must pass on what it says. */
export function readCliConfig(env: NodeJS.ProcessEnv): z.infer<typeof cliConfig> {
  const file = join(env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  if (!existsSync(file)) return {};
  const { data } = cliConfig.safeParse(parseJson(readFileSync(file, "utf8")));
  if (!data) throw new Error(`${file} is not a Docker configuration`);
  return data;
}
