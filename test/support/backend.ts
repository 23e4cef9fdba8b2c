import { execFile, execFileSync } from "node:child_process";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";

/** `npm run test:cluster` runs the same suites with these set. See vitest.config.ts. */
export const onKubernetes = process.env.TEST_RUNTIME === "kubernetes";
export const onPostgres = process.env.TEST_STORE === "postgres";

/** `npm run test:engines` sets this for an engine that takes so many times longer than usual. */
export const SLOWDOWN = Number(process.env.TEST_SLOWDOWN ?? 1);

export const NAMESPACE = "shellyard-sandboxes";

/** Servers use the shipped service account, so every test on Kubernetes is a test of its Role. */
export const serviceAccountFile = () => join(dirname(process.env.KUBECONFIG), "shellyard.kubeconfig");

export const psql = (url, statement) =>
  execFileSync("psql", ["--no-psqlrc", "-qAt", url, "-c", statement], { encoding: "utf8", maxBuffer: 1 << 28 });

export async function kubectl(args, input = "") {
  const running = promisify(execFile)("kubectl", args, { maxBuffer: 1 << 28 });
  running.child.stdin.on("error", () => {}).end(input);
  return (await running).stdout;
}

export const apply = (...items) =>
  kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

const databases = new Set();

/** Each data folder has a database of its own. */
export function databaseUrlOf(dataDir) {
  if (!onPostgres) return undefined;
  const name = basename(dataDir);
  if (!databases.has(name)) psql(process.env.TEST_DATABASE_URL, `create database "${name}"`);
  databases.add(name);
  return new URL(name, process.env.TEST_DATABASE_URL).href;
}

export const backendSettings = (dataDir) => ({
  ...(onPostgres && { database_url: databaseUrlOf(dataDir) }),
  ...(onKubernetes && { runtime: "kubernetes", kubeconfig: serviceAccountFile(), accept_open_network: "true" }),
});

/** Puts images of the Docker engine on the cluster's node, which has no registry to pull from. */
export async function shareImages(...names) {
  if (!process.env.CONTAINERD_ADDRESS) return;
  const present = execFileSync("ctr", ["-n", "k8s.io", "images", "ls", "--quiet"], { encoding: "utf8" });
  const missing = names.filter((name) => !present.includes(`${name}\n`));
  const script = 'docker save "$@" | ctr -n k8s.io images import -';
  if (missing.length > 0) await promisify(execFile)("bash", ["-o", "pipefail", "-c", script, "-", ...missing]);
}
