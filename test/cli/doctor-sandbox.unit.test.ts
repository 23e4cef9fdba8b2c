import { expect, test } from "vitest";
import { checkMemoryLimit, checkNoNetwork, checkProcessLimit } from "../../src/cli/doctor/sandbox.js";
import { loadSettings } from "../../src/settings/load.js";
import { exited } from "../support/api.js";

const settings = loadSettings({ env: {} });
const giving =
  (outcome, stderr = "", stdout = "") =>
  async () => ({ outcome, stderr, stdout });
const CHECKS = {
  network: checkNoNetwork,
  memory: (run) => checkMemoryLimit(run, false),
  processes: (run) => checkProcessLimit(run, settings, false),
};

test.for(Object.keys(CHECKS))("the check of %s fails when its command fails for another reason", async (name) => {
  for (const run of [
    giving({ type: "timeout" }),
    giving(exited(127), "not found"),
    giving(exited(-1), "the sandbox restarted"),
  ])
    await expect(CHECKS[name](run)).rejects.toThrow("shows nothing");
});

test.for([
  ["network", "Iface\tDestination\neth0\t00000000\n", "has a route out"],
  ["memory", "", "memory cgroup"],
  ["processes", "", "pids cgroup"],
])("the check of %s names the fix when nothing stopped its command", async ([name, stdout, fix]) => {
  await expect(CHECKS[name](giving(exited(0), "", stdout))).rejects.toThrow(fix);
});
