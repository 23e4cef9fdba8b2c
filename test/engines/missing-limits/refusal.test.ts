import { expect, test } from "vitest";
import { sandboxesOf } from "../../support/engine.js";
import { shellyard } from "../../support/run-program.js";
import { serverForTest } from "../../support/server.js";
import { engineName } from "../support.js";

const image = "node:22-bookworm-slim";

/** What each engine's refusal says. Those that name the setting drop the limit, and the others refuse it themselves. */
const REFUSAL = {
  "docker-no-memory": /cannot hold one of its limits.*memory.*delegated/s,
  "podman-no-memory": /cannot hold one of its limits.*memory.*delegated/s,
  "docker-no-cpu": /cannot hold one of its limits.*cpu.*delegated/is,
  "docker-no-cgroups": /makes no cgroups.*delegated.*accept_missing_limits/,
  "podman-no-cgroups": /makes no cgroups.*delegated.*accept_missing_limits/,
}[engineName];

async function firstCommand(settings) {
  const { create, run, dataDir } = await serverForTest({ image, ...settings });
  return {
    dataDir,
    result: await create()
      .then((id) => run(id, "echo ran"))
      .catch((error) => error),
  };
}

test("a sandbox whose limits would not hold is refused and removed, and doctor says why", async () => {
  const { result, dataDir } = await firstCommand({});
  expect(result).toMatchObject({ code: "protection_unavailable", message: expect.stringMatching(REFUSAL) });
  await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
  expect(await shellyard(["doctor", "--image", image])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(REFUSAL),
  });
});

test("accept_missing_limits helps exactly where the refusal offers it", async () => {
  const { result } = await firstCommand({ accept_missing_limits: true });
  const isOffered = REFUSAL.source.includes("accept_missing_limits");
  expect(result).toMatchObject(isOffered ? { stdout: "ran\n" } : { code: "protection_unavailable" });
});
