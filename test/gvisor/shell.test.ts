import { describe, expect, test } from "vitest";
import { cases, testCases } from "../supervisor/run-cases.js";
import { exited } from "../support/api.js";
import { startProcess } from "../support/processes.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ gvisor: true, pool_size: 1 });

/** The limits bind gVisor's kernel as a whole, so a command that meets one restarts the sandbox. */
const restarts = ([{ command }]) => [
  { command: "echo kept > f" },
  {
    command,
    timeout_ms: 60_000,
    stderr_matches: "\\[shellyard\\] The result is unknown.*memory or process limit",
    exit: -1,
  },
  { command: "cat f", stdout: "kept\n", exit: 0 },
];

/** Each of these is in docs/operations/security.md. */
const DIFFERENCES = {
  "running out of memory is explained": restarts,
  "the process limit holds and the sandbox recovers": restarts,
  // Debian 12's runsc refuses a flag that `ls` passes to statx.
  "late output does not reach the next call": (steps) =>
    steps.map((step) => ({ ...step, command: step.command.replace("ls survived", "echo surv*") })),
};
const adapted = cases.map(({ name, steps, mode }) => ({ name, mode, steps: DIFFERENCES[name]?.(steps) ?? steps }));

test("the sandbox's kernel is gVisor's", async () => {
  expect((await server.run(await server.create(), "dmesg")).stdout).toContain("gVisor");
});

test("a terminal has a size that can change, and takes a signal", async () => {
  const command = "stty size; read -r; stty size; exec sleep 99";
  const process = await startProcess(server, await server.create(), { command, pty: { cols: 100, rows: 30 } });
  await process.prints("30 100");
  await process.post("resize", { cols: 61, rows: 17 });
  await process.post("input", { text: "\r" });
  await process.prints("17 61");
  await process.post("signal", { signal: "SIGINT" });
  expect((await process.ended()).outcome).toEqual(exited(130));
});

describe.for(["stateless", "persistent"])("%s", (mode) => testCases(server, mode, adapted));
