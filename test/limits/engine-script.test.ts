import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { serverForTest } from "../support/server.js";

test("with another maker's Docker installed and stopped, scripts/engine installs nothing and says how to start it", async () => {
  const { create, run } = await serverForTest({ root: "allowed" });
  const installDockerCe = `mkdir -p ce/DEBIAN
    printf 'Package: docker-ce\\nVersion: 28\\nArchitecture: all\\nMaintainer: tests\\nDescription: empty\\n' > ce/DEBIAN/control
    dpkg-deb --build ce && dpkg --install ce.deb`;
  const id = await create({ user: "root" });
  expect((await run(id, installDockerCe)).outcome.exit_code).toBe(0);

  const { stderr, outcome } = await run(id, "cat > engine; bash engine", {
    stdin: readFileSync("scripts/engine", "utf8"),
  });
  expect(outcome.exit_code).toBe(1);
  expect(stderr).toMatch(/docker-ce is installed.*systemctl start docker/s);
  expect(stderr).not.toContain("installing");
});
