import OpenAI from "openai";
import type { Server } from "../app/server.js";
import type { Container } from "../protocol/containers.js";
import type { CommandResult, ExecResult } from "../protocol/exec.js";
import type { Settings } from "../settings/schema.js";
import { check } from "./check.js";

const NEEDS_CGROUP = (controller: string) =>
  `The engine lacks the ${controller} cgroup controller: see the warnings of 'docker info'. A rootless engine needs cgroup v2, with that controller delegated to your user.`;

const NEEDS_POD_LIMIT = "A pod cannot set its own limit of processes. Set the kubelets' podPidsLimit to max_processes.";

/** Doubles a string up to 256 MiB, in any shell: enough to pass the limit, and harmless if there is none. */
const USE_MEMORY = 'x=x; i=0; while [ $i -lt 28 ]; do x="$x$x"; i=$((i+1)); done';

const COUNT_THROTTLING =
  "cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat 2>/dev/null | grep -q '^nr_throttled [1-9]'";

/** Runs into each limit from inside a small container, and looks for the effect. */
export async function checkSandbox({ baseUrl, apiKey, runtime }: Server, settings: Settings): Promise<void> {
  const client = new OpenAI({ baseURL: baseUrl, apiKey: apiKey.value, maxRetries: 0 });
  let id = "";
  const run = async (command: string, timeout_ms = 30_000): Promise<CommandResult> => {
    const body = { commands: [command], timeout_ms: Math.min(timeout_ms, settings.max_command_timeout_ms) };
    return (await client.post<ExecResult>(`/containers/${id}/exec`, { body })).output[0] as CommandResult;
  };
  const succeeded = ({ outcome }: CommandResult) => outcome.type === "exit" && outcome.exit_code === 0;
  const expect = (works: boolean, success: string, failure: string): string => {
    if (!works) throw new Error(failure);
    return success;
  };

  const works = await check("sandbox", async () => {
    const body = { name: "doctor", memory_limit: "192m", cpus: Math.min(0.5, settings.cpus) };
    id = (await client.post<Container>("/containers", { body })).id;
    const result = await run("id -u");
    return expect(succeeded(result), `commands run, as uid ${result.stdout.trim()}`, result.stderr.trim());
  });
  if (works) {
    if (!runtime.addressOf)
      await check("network", async () => {
        const routes = await run("tail -n +2 /proc/net/route | grep -v '^lo'");
        return expect(
          routes.stdout === "",
          "the sandbox has none",
          "The sandbox has a route out. The engine ignores NetworkMode: none.",
        );
      });
    await check("CPU limit", async () => {
      await run("while :; do :; done", 700);
      return expect(succeeded(await run(COUNT_THROTTLING)), "a busy loop was throttled", NEEDS_CGROUP("cpu"));
    });
    await check("memory limit", async () =>
      expect(!succeeded(await run(USE_MEMORY)), "a process that used too much was killed", NEEDS_CGROUP("memory")),
    );
    await check("process limit", async () => {
      const forks = await run(`i=0; while [ $i -le ${settings.max_processes} ]; do sleep 60 & i=$((i+1)); done`, 6000);
      return expect(
        !succeeded(forks),
        `${settings.max_processes + 1} processes could not all start`,
        runtime.addressOf ? NEEDS_POD_LIMIT : NEEDS_CGROUP("pids"),
      );
    });
  }
  if (id) await client.delete(`/containers/${id}`);
}
