import { join } from "node:path";
import Libsql from "libsql";
import { resolveEndpoint } from "../../src/sandbox/docker/endpoint.js";
import { Engine } from "../../src/sandbox/docker/engine.js";
import { SocketFolder } from "../../src/sandbox/docker/socket-folder.js";
import { databaseUrlOf, kubectl, NAMESPACE, onKubernetes, onPostgres, psql } from "./backend.js";

export const { docker } = new Engine(resolveEndpoint(process.env));

export function query(dataDir, sql, ...parameters) {
  if (onPostgres) {
    const statement = sql.replaceAll("?", () => `'${String(parameters.shift()).replaceAll("'", "''")}'`);
    if (!/^select/.test(sql)) return psql(databaseUrlOf(dataDir), statement);
    return JSON.parse(psql(databaseUrlOf(dataDir), `select coalesce(json_agg(rows), '[]') from (${statement}) rows`));
  }
  const db = new Libsql(join(dataDir, "shellyard.db"), { timeout: 5000 });
  try {
    return db.prepare(sql).all(parameters);
  } finally {
    db.close();
  }
}

/** What one installation has on the engine, stopped containers included. */
export async function sandboxesOf(dataDir) {
  if (!onKubernetes) return docker.listContainers({ all: true, filters: { label: [labelOf(dataDir)] } });
  return JSON.parse(await kubectl(["get", "pods", "--all-namespaces", "-l", labelOf(dataDir), "-o", "json"])).items;
}

export const runningSandboxesOf = async (dataDir) =>
  (await sandboxesOf(dataDir)).filter(({ State }) => onKubernetes || State === "running");

function labelOf(dataDir) {
  const [{ value }] = query(dataDir, "select value from meta where key = 'installation_id'");
  return `dev.shellyard.installation=${value}`;
}

/** The Docker container behind one of the API's containers. */
export function sandboxOf(dataDir, containerId) {
  const [{ sandbox_id }] = query(dataDir, "select sandbox_id from containers where id = ?", containerId);
  return docker.getContainer(`shellyard-${sandbox_id}`);
}

export async function removeSandboxes(dataDir) {
  if (onKubernetes) return kubectl(["delete", "pods", "--all-namespaces", "-l", labelOf(dataDir), "--wait=false"]);
  const removals = (await sandboxesOf(dataDir)).map(({ Id, Labels }) => {
    new SocketFolder(Labels["dev.shellyard.sandbox"]).remove();
    return docker.getContainer(Id).remove({ force: true });
  });
  await Promise.allSettled(removals);
}

/** Runs a script inside a sandbox as root, behind the supervisor's back. */
export async function asRoot(sandbox, script) {
  const exec = await sandbox.exec({ Cmd: ["bash", "-c", script], User: "0", AttachStdout: true, Tty: true });
  let text = "";
  for await (const chunk of await exec.start({ Tty: true })) text += chunk;
  return text.trim();
}

export const SUPERVISOR_PID = "$(pgrep -nf 'supervisor[.]cjs')";

/** Every row of the store. */
export function allRows(dataDir) {
  const tables = onPostgres
    ? "select tablename as name from pg_tables where schemaname = 'public'"
    : "select name from sqlite_master where type = 'table'";
  return query(dataDir, tables).map(({ name }) => query(dataDir, `select * from ${name}`));
}

/** What a script prints as root in a container's sandbox, and all that its runtime tells of that sandbox. */
export async function lookInside(dataDir, containerId, script) {
  const sandbox = sandboxOf(dataDir, containerId);
  if (!onKubernetes) return [await asRoot(sandbox, script), await sandbox.inspect()];
  const pod = [sandbox.id, "-n", NAMESPACE];
  return [
    await kubectl(["exec", ...pod, "--", "bash", "-c", `${script}; true`]),
    await kubectl(["get", "pod", ...pod, "-o", "json"]),
  ];
}
