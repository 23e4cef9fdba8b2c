import { expect, test } from "vitest";
import { sandboxesOf } from "../../support/engine.js";
import { shellyard } from "../../support/run-program.js";
import { serverForTest } from "../../support/server.js";

/** This engine is rootless, and its user has not been given the memory controller. */

const REFUSAL = /did not apply the memory limit.*memory cgroup controller.*accept_missing_limits/;

test("a sandbox whose memory limit would not hold is refused, and removed", async () => {
  const { create, run, dataDir } = await serverForTest();
  await expect(create().then((id) => run(id, "true"))).rejects.toMatchObject({
    code: "protection_unavailable",
    message: expect.stringMatching(REFUSAL),
  });
  await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
  expect(await shellyard(["doctor"])).toMatchObject({ code: 1, stdout: expect.stringMatching(REFUSAL) });
});

test("an operator can accept that", async () => {
  const { create, run } = await serverForTest({ accept_missing_limits: true });
  expect((await run(await create(), "ls /sys/fs/cgroup/*.max")).stdout).toBe(
    "/sys/fs/cgroup/cpu.max\n/sys/fs/cgroup/pids.max\n",
  );
});
