import { readFileSync } from "node:fs";
import { CONFIG_VARIABLE, type SupervisorConfig } from "../channel/messages.js";

/**
 * Variables that do not come from the image: the kubelet or the runtime adds them, or they are set for the commands'
 * user.
 */
const ADDED = new RegExp(`^(KUBERNETES_\\w+|${CONFIG_VARIABLE}|HOSTNAME|HOME|USER)$`);

export function readConfig(): SupervisorConfig {
  const given: SupervisorConfig = JSON.parse(process.env[CONFIG_VARIABLE] ?? "");
  const config = given.pod ? withImageOfPod(given) : given;
  if (!config.toolsDir) return config;
  // The helper commands come last, so that an image's own of the same name are used.
  return { ...config, env: { ...config.env, PATH: `${config.env.PATH}:${config.toolsDir}/bin` } };
}

/** Kubernetes tells the server nothing of an image. Its variables are those of the container's first process. */
function withImageOfPod(config: SupervisorConfig): SupervisorConfig {
  const pairs = readFileSync("/proc/1/environ", "utf8")
    .split("\0")
    .map((entry) => entry.split(/=(.*)/s, 2));
  const imageEnv = Object.fromEntries(pairs.filter(([name]) => name && !ADDED.test(name)));
  const image = { entrypoint: [], cmd: [], user: `${config.uid}:${config.gid}`, workDir: config.workDir };
  return { ...config, env: { ...config.env, ...imageEnv }, image };
}
