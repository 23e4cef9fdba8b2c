import { execFile } from "node:child_process";
import * as z from "zod";
import { parseJson } from "../../util/json.js";
import { DOCKER_HUB } from "../image-name.js";
import { readCliConfig } from "./cli-config.js";

/** What `docker login` files Docker Hub under. */
const HUB_ADDRESS = "https://index.docker.io/v1/";
const HELPER_TIMEOUT_MS = 60_000;

const helperAnswer = z.object({ Username: z.string(), Secret: z.string() });

export type Credentials = { serveraddress: string } & (
  | { username: string; password: string }
  | { identitytoken: string }
);

const hostOf = (address: string): string =>
  address.replace(/^https?:\/\/|\/.*$/g, "").replace(/^(index|registry-1)\.docker\.io$/, DOCKER_HUB);

/** Finds a login as the Docker CLI does: the registry's helper, else the default one, else the file itself. */
export async function findCredentials(registry: string, env: NodeJS.ProcessEnv): Promise<Credentials | undefined> {
  const config = readCliConfig(env);
  const host = hostOf(registry);
  const serveraddress = host === DOCKER_HUB ? HUB_ADDRESS : host;
  const entryIn = <Entry>(entries: Record<string, Entry> | null | undefined) =>
    Object.entries(entries ?? {}).find(([address]) => hostOf(address) === host)?.[1];

  const helper = entryIn(config.credHelpers) ?? config.credsStore;
  const found = helper && (await askHelper(`docker-credential-${helper}`, serveraddress, env));
  if (found) {
    const { Username: username, Secret: secret } = found;
    return username === "<token>"
      ? { serveraddress, identitytoken: secret }
      : { serveraddress, username, password: secret };
  }

  const { auth, identitytoken, ...plain } = entryIn(config.auths) ?? {};
  if (identitytoken) return { serveraddress, identitytoken };
  const [username, password] = auth
    ? Buffer.from(auth, "base64").toString().split(/:(.*)/s)
    : [plain.username, plain.password];
  return username && password ? { serveraddress, username, password } : undefined;
}

/** What a helper prints may be a secret, so no error repeats it. */
function askHelper(program: string, address: string, env: NodeJS.ProcessEnv) {
  return new Promise<z.infer<typeof helperAnswer> | undefined>((resolve, reject) => {
    const child = execFile(program, ["get"], { env, timeout: HELPER_TIMEOUT_MS }, (error, stdout) => {
      if (!error) resolve(helperAnswer.safeParse(parseJson(stdout)).data);
      else if (/credentials not found/i.test(stdout)) resolve(undefined);
      else reject(new Error(`${program} failed (${error.code ?? error.signal})`));
    });
    child.stdin?.on("error", () => {}).end(address);
  });
}
