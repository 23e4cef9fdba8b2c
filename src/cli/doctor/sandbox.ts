import type { Server } from "../../app/server.js";
import { Transport } from "../../client/transport.js";
import type { Container } from "../../protocol/containers.js";
import type { CommandResult, ExecResult } from "../../protocol/exec.js";
import type { Settings } from "../../settings/schema.js";
import { oneLine } from "../../util/escape.js";
import { describeFailure } from "../print.js";
import { check } from "./check.js";

const needsCgroup = (controller: string) =>
  `The engine lacks the ${controller} cgroup controller: see the warnings of 'docker info'. A rootless engine needs cgroup v2, with that controller delegated to your user.`;
const NEEDS_POD_LIMIT = "A pod cannot set its own limit of processes. Set the kubelets' podPidsLimit to max_processes.";

/** Doubles a string up to 256 MiB, in any shell: enough to pass the limit, and harmless if there is none. */
const USE_MEMORY = 'LC_ALL=C; x=x; i=0; while [ $i -lt 28 ]; do x="$x$x"; i=$((i+1)); done';
const COUNT_THROTTLING =
  "cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat 2>/dev/null | grep -q '^nr_throttled [1-9]'";
const KILLED_EXIT_CODE = 137;

type Run = (command: string, timeoutMs?: number) => Promise<CommandResult>;

/** Runs into each limit from inside a small container, and looks for that limit's own effect. */
export async function checkSandbox({ baseUrl, apiKey, runtime }: Server, settings: Settings): Promise<void> {
  const api = new Transport(baseUrl, apiKey.value);
  const isPod = runtime.kind === "kubernetes";
  let id = "";
  const run: Run = async (command, timeoutMs = 30_000) => {
    const body = { commands: [command], timeout_ms: Math.min(timeoutMs, settings.max_command_timeout_ms) };
    return (await api.json<ExecResult>("POST", `/containers/${id}/exec`, body)).output[0] as CommandResult;
  };

  const works = await check("sandbox", async () => {
    const body = { name: "doctor", memory_limit: "192m", cpus: Math.min(0.5, settings.cpus) };
    id = (await api.json<Container>("POST", "/containers", body)).id;
    const result = await run("id -u");
    if (exitCodeOf(result) !== 0) throw inconclusive(result);
    return `commands run, as uid ${result.stdout.trim()}`;
  });
  if (works) {
    // A pod always has a route. Its NetworkPolicy has a check of its own.
    if (!isPod) await check("network", () => checkNoNetwork(run));
    await check("CPU limit", () => checkCpuLimit(run));
    await check("memory limit", () => checkMemoryLimit(run, isPod || settings.gvisor));
    await check("process limit", () => checkProcessLimit(run, settings, isPod));
  }
  if (id) await api.json("DELETE", `/containers/${id}`);
}

export async function checkNoNetwork(run: Run): Promise<string> {
  const result = await run("cat /proc/net/route");
  if (exitCodeOf(result) !== 0) throw inconclusive(result);
  const routes = result.stdout.split("\n").filter((line) => line && !/^(Iface|lo)\s/.test(line));
  if (routes.length > 0) throw new Error("The sandbox has a route out. The engine ignores NetworkMode: none.");
  return "the sandbox has none";
}

async function checkCpuLimit(run: Run): Promise<string> {
  await run("while :; do :; done", 700);
  if (exitCodeOf(await run(COUNT_THROTTLING)) !== 0) throw new Error(needsCgroup("cpu"));
  return "a busy loop was throttled";
}

/** Under gVisor or Kubernetes, meeting the limit can restart the whole sandbox, which loses the command's result. */
export async function checkMemoryLimit(run: Run, mayRestart: boolean): Promise<string> {
  const result = await run(USE_MEMORY, 120_000);
  if (exitCodeOf(result) === 0) throw new Error(needsCgroup("memory"));
  if (exitCodeOf(result) === KILLED_EXIT_CODE || (mayRestart && wasRestarted(result)))
    return "a process that used too much was killed";
  throw inconclusive(result);
}

export async function checkProcessLimit(
  run: Run,
  { max_processes, gvisor }: Settings,
  isPod: boolean,
): Promise<string> {
  const result = await run(`i=0; while [ $i -le ${max_processes} ]; do sleep 60 & i=$((i+1)); done`, 6000);
  if (exitCodeOf(result) === 0) throw new Error(isPod ? NEEDS_POD_LIMIT : needsCgroup("pids"));
  // Bash retries a refused fork until the timeout, so the outcome alone does not tell.
  const forkFailed = /\bfork\b/i.test(result.stderr);
  if (forkFailed || ((isPod || gvisor) && wasRestarted(result)))
    return `${max_processes + 1} processes could not all start`;
  throw inconclusive(result);
}

const exitCodeOf = ({ outcome }: CommandResult): number | undefined =>
  outcome.type === "exit" ? outcome.exit_code : undefined;

const wasRestarted = (result: CommandResult): boolean =>
  exitCodeOf(result) === -1 && result.stderr.includes("the sandbox restarted");

function inconclusive({ outcome, stderr }: CommandResult): Error {
  const said = oneLine(stderr.trim().slice(0, 300));
  return new Error(
    `The check's command failed for another reason (${describeFailure(outcome)}), so it shows nothing. ${said}`.trim(),
  );
}
