import { join } from "node:path";
import Libsql from "libsql";
import { Engine, resolveEndpoint } from "../../src/sandbox/docker/engine.js";

export const { docker } = new Engine(resolveEndpoint(process.env));

export function query(dataDir, sql, ...parameters) {
  const db = new Libsql(join(dataDir, "shellyard.db"), { timeout: 5000 });
  try {
    return db.prepare(sql).all(parameters);
  } finally {
    db.close();
  }
}

/** What one installation has on the engine, stopped containers included. */
export function sandboxesOf(dataDir) {
  const [{ value }] = query(dataDir, "select value from meta where key = 'installation_id'");
  return docker.listContainers({ all: true, filters: { label: [`dev.shellyard.installation=${value}`] } });
}

/** The Docker container behind one of the API's containers. */
export function sandboxOf(dataDir, containerId) {
  const [{ sandbox_id }] = query(dataDir, "select sandbox_id from containers where id = ?", containerId);
  return docker.getContainer(`shellyard-${sandbox_id}`);
}

export async function removeSandboxes(dataDir) {
  const removals = (await sandboxesOf(dataDir)).map(({ Id }) => docker.getContainer(Id).remove({ force: true }));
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
