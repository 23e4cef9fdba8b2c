import { readFileSync } from "node:fs";
import { type Account, CONFIG_VARIABLE, type SupervisorConfig } from "../channel/messages.js";
import { attempt } from "./errors.js";
import { findUser, withAccount } from "./image-user.js";

/**
 * Variables that do not come from the image: the kubelet or the runtime adds them, or they are set for the commands'
 * user.
 */
const NON_IMAGE_VARIABLES = new RegExp(`^(KUBERNETES_\\w+|${CONFIG_VARIABLE}|HOSTNAME|HOME|USER)$`);

export function readConfig(): SupervisorConfig {
  const given: SupervisorConfig = JSON.parse(process.env[CONFIG_VARIABLE] ?? "");
  const ofImage = given.pod ? withImageOfPod(given) : given;
  // If the user cannot be had, the server learns why when it checks the shell, and runs nothing.
  const config = withAccount(
    ofImage,
    attempt(() => findNamedUser(ofImage)),
  );
  if (!config.toolsDir) return config;
  // The helper commands come last, so that an image's own of the same name are used.
  return { ...config, env: { ...config.env, PATH: `${config.env.PATH}:${config.toolsDir}/bin` } };
}

/** Throws if the image lacks the user that the container names, or if that is root against the operator's will. */
export function findNamedUser(config: SupervisorConfig): Account | undefined {
  if (!config.namedUser) return undefined;
  const { name, mayBeRoot, isOptional } = config.namedUser;
  const account = isOptional ? attempt(() => findUser(config, name)) : findUser(config, name);
  if (!account || mayBeRoot || (account.uid !== 0 && account.gid !== 0)) return account;
  throw new Error(`the user '${name}' is root, or in root's group. The operator can allow that with the setting root`);
}

/** Kubernetes tells the server nothing of an image. Its variables are those of the container's first process. */
function withImageOfPod(config: SupervisorConfig): SupervisorConfig {
  const pairs = readFileSync("/proc/1/environ", "utf8")
    .split("\0")
    .map((entry) => entry.split(/=(.*)/s, 2));
  const imageEnv = Object.fromEntries(pairs.filter(([name]) => name && !NON_IMAGE_VARIABLES.test(name)));
  const image = { entrypoint: [], cmd: [], user: `${config.uid}:${config.gid}`, workDir: config.workDir };
  return { ...config, env: { ...config.env, ...imageEnv }, image };
}
