import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { exited } from "../support/api.js";
import { onKubernetes } from "../support/backend.js";
import { moreCases } from "./more-cases.js";

export const { cases } = JSON.parse(readFileSync(new URL("../fixtures/shell-cases.json", import.meta.url), "utf8"));

/** Each case gets a new container, and each of its steps is one call. */
export function testCases({ create, run, client }, shell_mode, all = onKubernetes ? cases : [...cases, ...moreCases]) {
  for (const { name, steps } of all.filter(({ mode }) => mode === "both" || mode === shell_mode)) {
    test(name, async ({ onTestFinished }) => {
      const id = await create({ shell_mode });
      onTestFinished(() => client.containers.delete(id));
      for (const step of steps) {
        const { command, timeout_ms, max_output_length } = step;
        expectStep(step, await run(id, command, { timeout_ms: timeout_ms ?? 60_000, max_output_length }));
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
