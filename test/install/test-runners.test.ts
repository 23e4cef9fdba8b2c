import { cpSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { docker } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { seedablePostgresImage } from "../support/postgres-image.js";
import { runProgram } from "../support/run-program.js";
import { copyCheckout, install, packTarball } from "./packages.js";

const RUNNERS = {
  jest: {
    manifest: { jest: { globalSetup: "./setup.js", globalTeardown: "./teardown.js", testTimeout: 60_000 } },
    packages: ["jest@30", "nock@14"],
    passed: /Tests: +3 passed, 3 total/,
  },
  vitest: { manifest: { type: "module" }, packages: ["vitest@4", "jsdom@26"], passed: /Tests +2 passed \(2\)/ },
};

const root = mkdtempSync(join(tmpdir(), "shellyard-test-"));
afterAll(() => rmSync(root, { recursive: true }));

let image;
beforeAll(async () => {
  const tarball = await packTarball(await copyCheckout(join(root, "source")));
  for (const [name, { manifest, packages }] of Object.entries(RUNNERS)) {
    const project = await install(join(root, name), [tarball, "pg@8", ...packages], manifest);
    cpSync(new URL(`projects/${name}`, import.meta.url), project, { recursive: true });
    for (const file of ["init.sql", "database.cjs"])
      cpSync(new URL(`projects/${file}`, import.meta.url), join(project, file));
  }
  image = await seedablePostgresImage();
});

const containersOfImage = async () =>
  (await docker.listContainers({ all: true, filters: { ancestor: [image] } })).map(({ Id }) => Id);

test.for(Object.keys(RUNNERS))(
  "%s tests against a seeded PostgreSQL from parallel workers, and leaves nothing",
  async (name) => {
    const [cwd, tmp] = [join(root, name), folderWith()];
    const earlier = await containersOfImage();
    const env = { POSTGRES_IMAGE: image, TMPDIR: tmp, NO_COLOR: "1" };
    const { code, stdout, stderr } = await runProgram(join(cwd, "node_modules/.bin", name), ["--maxWorkers=2"], {
      cwd,
      env,
    });
    expect(stdout + stderr).toMatch(RUNNERS[name].passed);
    expect(stdout + stderr).not.toMatch(/did not exit|failed to exit|Warning/);
    expect(code).toBe(0);
    await expect.poll(() => readdirSync(tmp).filter((entry) => entry.startsWith("shellyard"))).toEqual([]);
    // The engine may still be at work on a removal that a sandbox began by itself.
    await expect.poll(async () => (await containersOfImage()).filter((id) => !earlier.includes(id))).toEqual([]);
  },
);
