import { spawn, spawnSync } from "node:child_process";
import { Agent } from "node:http";
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import type Docker from "dockerode";

const MAX_STDERR_LENGTH = 500;
/** With these, an ssh whose host has gone silent ends by itself. */
const TIMEOUTS = ["-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30"];

/**
 * Reaches an engine through the `ssh` program, as the Docker CLI does, so that ~/.ssh/config and known_hosts apply.
 * A machine without that program uses dockerode's own client, which knows only the SSH agent.
 */
export function sshOptions({ username, hostname, port }: URL): Docker.DockerOptions & { agent?: Agent } {
  const host = hostname.replace(/^\[|\]$/g, "");
  const target = [...(username ? ["-l", decodeURIComponent(username)] : []), ...(port ? ["-p", port] : []), "--", host];
  const { error, stdout: config } = spawnSync("ssh", ["-G", ...target], { encoding: "utf8" });
  if (error) {
    process.emitWarning(`The host key of ${host} is not checked, since this machine has no ssh program. Install one.`);
    return { protocol: "ssh", username, sshOptions: { agent: process.env.SSH_AUTH_SOCK } };
  }
  // Nobody is there to be asked about a new host. A key that has changed is still refused.
  const newHosts = /^stricthostkeychecking ask/m.test(config) ? ["-o", "StrictHostKeyChecking=accept-new"] : [];
  const args = ["-T", "-o", "BatchMode=yes", ...TIMEOUTS, ...newHosts, ...target, "docker", "system", "dial-stdio"];
  const agent = Object.assign(new Agent(), { createConnection: () => runSsh(args) });
  return { protocol: "http", agent };
}

/** Returns the program's stdin and stdout as a connection, which fails with the program's own message. */
function runSsh(args: string[]): Duplex {
  const ssh = spawn("ssh", args);
  let stderr = "";
  ssh.stderr.on("data", (chunk) => {
    stderr = (stderr + chunk).slice(-MAX_STDERR_LENGTH);
  });
  const connection = new Duplex({
    read: () => ssh.stdout.resume(),
    // A write to a program that has ended is not the cause, which its end reports.
    write: (chunk, _, done) => ssh.stdin.write(chunk, () => done()),
    destroy(error, done) {
      ssh.kill();
      done(error);
    },
  });
  ssh.stdin.on("error", () => {});
  ssh.stdout.on("data", (chunk) => connection.push(chunk) || ssh.stdout.pause());
  ssh.on("error", (error) => connection.destroy(error));
  ssh.on("close", (status) => {
    if (status) connection.destroy(Object.assign(new Error(`ssh: ${stderr.trim()}`), { code: "ESSH" }));
    else connection.push(null);
  });
  const unref = () => {
    for (const handle of [ssh, ssh.stdin as Socket, ssh.stdout as Socket, ssh.stderr as Socket]) handle.unref();
  };
  // Node calls setTimeout on a connection if DOCKER_CLIENT_TIMEOUT is set.
  return Object.assign(connection, { unref, setTimeout: () => connection });
}
