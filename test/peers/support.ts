import { onTestFinished } from "vitest";
import { installation } from "../support/installation.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";

/** Two servers of one installation, each in a process of its own. */
export async function twoServers(...flags) {
  const upstream = await startScriptedUpstream();
  onTestFinished(upstream.close);
  const common = ["--upstream-url", upstream.url, "--lease-ms", "5000", "--sweep-interval-ms", "300"];
  const { start, dataDir } = installation(...common, "--describe-environment", "false", ...flags);
  const [a, b] = await Promise.all([start(), start()]);
  return { a, b, start, dataDir, upstream };
}

export const shellIn = (container_id) => [
  { type: "shell", environment: { type: "container_reference", container_id } },
];
