import { readFileSync } from "node:fs";
import { CONFIG_VARIABLE, type SupervisorConfig } from "../channel/messages.js";

/**
 * Variables that do not come from the image: the kubelet or the runtime adds them, or they are set for the commands'
 * user.
 */
const ADDED = new RegExp(`^(KUBERNETES_\\w+|${CONFIG_VARIABLE}|HOSTNAME|HOME|USER)$`);

/** Kubernetes tells the server nothing of an image. Its variables are those of the container's first process. */
export function readConfig(): SupervisorConfig {
  const config: SupervisorConfig = JSON.parse(process.env[CONFIG_VARIABLE] ?? "");
  if (!config.pod) return config;
  const pairs = readFileSync("/proc/1/environ", "utf8")
    .split("\0")
    .map((entry) => entry.split(/=(.*)/s, 2));
  const imageEnv = Object.fromEntries(pairs.filter(([name]) => name && !ADDED.test(name)));
  const image = { entrypoint: [], cmd: [], user: `${config.uid}:${config.gid}`, workDir: config.workDir };
  return { ...config, env: { ...config.env, ...imageEnv }, image };
}
