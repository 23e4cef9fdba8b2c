import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Shellyard } from "shellyard";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { postgresImage } from "../support/postgres-image.js";
import { shellyard } from "../support/run-program.js";
import { ORDERS } from "./support.js";

const image = await postgresImage();

function expectPassingReport(folder) {
  const report = readFileSync(join(folder, "reports/junit.xml"), "utf8");
  expect(report.match(/<testcase /g)).toHaveLength(2);
  expect(report).not.toContain("<failure");
}

test("a project's tests run against PostgreSQL through the library", async () => {
  await using yard = await Shellyard.embedded();
  await using db = await yard.create({ image, service: true, ports: [5432], waitFor: { log: "ready to accept" } });
  await using box = await yard.create({ image, links: { db }, env: { PGHOST: "db", PGUSER: "postgres" } });
  await box.copyIn(ORDERS, ".", { gitignore: true });

  expect(await box.exec("npm test")).toMatchObject({ exitCode: 0 });
  const out = folderWith();
  await box.copyArtifacts("reports/*.xml", out);
  expectPassingReport(out);
  expect((await db.exec("psql -U postgres -tAc 'select count(*) from orders'")).stdout).toBe("3\n");
});

test("and through shellyard run", async () => {
  const cwd = folderWith();
  cpSync(ORDERS, cwd, { recursive: true });
  const flags = ["--image", image, "--service", `db=${image},port=5432,ready=pg_isready`, "--artifact", "reports"];
  const result = await shellyard(["run", ...flags, "-e", "PGHOST=db", "-e", "PGUSER=postgres", "--", "npm", "test"], {
    cwd,
  });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("pass 2") });
  expectPassingReport(cwd);
});
