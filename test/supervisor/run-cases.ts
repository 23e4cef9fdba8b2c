import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { exited } from "../support/api.js";
import { onKubernetes, SLOWDOWN } from "../support/backend.js";
import { moreCases } from "./more-cases.js";

export const { cases } = JSON.parse(readFileSync(new URL("../fixtures/shell-cases.json", import.meta.url), "utf8"));

/** Removes a case's files, and prints all else that it could have left: processes, and the state of the shell. */
const CLEAN_UP = `cd /mnt/data && find . /tmp -mindepth 1 -delete; ls -lA . /tmp; ls -A ~; ps -eo args | sort
declare -p | grep -vE '^declare -[-a-zA-Z]* (_|__sy_.*|BASH_.*|BASHPID|EPOCH.*|LINENO|OLDPWD|PIPESTATUS|S?RANDOM|SECONDS|SHELLYARD_.*)(=|$)'
declare -f; alias; trap; set +o; shopt; umask; ulimit -a | grep -v locks; jobs; ls /proc/self/fd`;

/**
 * Each step of a case is one call. Starting a container costs more than most cases do, so one is used again for as
 * long as it is indistinguishable from a new one.
 */
export function testCases({ create, run, client }, shell_mode, all = onKubernetes ? cases : [...cases, ...moreCases]) {
  let current;
  const cleanUp = async (id) => {
    const { stdout, stderr, outcome } = await run(id, CLEAN_UP, { timeout_ms: 5000 * SLOWDOWN });
    return JSON.stringify([stdout, stderr, outcome]);
  };

  async function cleanContainer() {
    if (current && (await cleanUp(current.id).catch(() => "")) === current.whenNew) return current.id;
    if (current) await client.containers.delete(current.id);
    const id = await create({ shell_mode });
    current = { id, whenNew: await cleanUp(id) };
    return id;
  }

  for (const { name, steps } of all.filter(({ mode }) => mode === "both" || mode === shell_mode)) {
    test(name, async () => {
      const id = await cleanContainer();
      for (const step of steps) {
        const { command, max_output_length } = step;
        const timeout_ms = (step.timeout_ms ?? 60_000) * (step.exit === "timeout" ? 1 : SLOWDOWN);
        expectStep(step, await run(id, command, { timeout_ms, max_output_length }));
      }
    });
  }
}

function expectStep(step, result) {
  const about = `${step.command.slice(0, 200)} gave ${JSON.stringify(result).slice(0, 500)}`;
  for (const stream of ["stdout", "stderr"]) {
    expect(result[stream].isWellFormed(), about).toBe(true);
    if (stream in step) expect(result[stream], about).toBe(step[stream]);
    if (step[`${stream}_matches`]) expect(result[stream], about).toMatch(new RegExp(step[`${stream}_matches`], "u"));
  }
  if (step.stdout_at_most) expect(result.stdout.length, about).toBeLessThanOrEqual(step.stdout_at_most);
  if ("exit" in step)
    expect(result.outcome, about).toEqual(step.exit === "timeout" ? { type: "timeout" } : exited(step.exit));
  else if (!step.timeout_ms) expect(result.outcome.type, about).toBe("exit");
}
