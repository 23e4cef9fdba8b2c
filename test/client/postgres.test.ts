import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { Shellyard } from "shellyard";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { postgresImage, seedablePostgresImage } from "../support/postgres-image.js";
import { shellyard } from "../support/run-program.js";
import { ORDERS } from "./support.js";

const image = await postgresImage();
const seedable = await seedablePostgresImage();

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

test("a seeded database refuses a wrong password, over a link and through a forward", async () => {
  const warnings = [];
  await using yard = await Shellyard.embedded({ onWarning: (warning) => warnings.push(warning) });
  await using db = await yard.create({
    image: seedable,
    service: true,
    ports: [5432],
    env: { POSTGRES_PASSWORD: "right" },
    files: [{ content: "create table seeded as select 42 as n", target: "/docker-entrypoint-initdb.d/init.sql" }],
    waitFor: { healthy: true, log: { text: "ready to accept connections", times: 2 } },
  });
  const { host, port } = await db.forward(5432);
  const query = async (password) => {
    const client = new pg.Client({ host, port, user: "postgres", password });
    await client.connect();
    return (await client.query("select n from seeded").finally(() => client.end())).rows;
  };
  expect(await query("right")).toEqual([{ n: 42 }]);
  await expect(query("wrong")).rejects.toThrow("password authentication failed");

  await using box = await yard.create({ image, links: { db } });
  const psql = (password) => box.exec(`psql postgres://postgres:${password}@db/postgres -tAc 'select n from seeded'`);
  expect((await psql("right")).stdout).toBe("42\n");
  expect((await psql("wrong")).stderr).toContain("password authentication failed");

  expect(await db.exec("pg_ctl reload", { user: "postgres" })).toMatchObject({ exitCode: 0 });
  const configuration = "/var/lib/postgresql/data/postgresql.conf";
  expect(String(await db.readFile(configuration, { user: "postgres" }))).toContain("max_connections");
  await expect(db.readFile(configuration)).rejects.toMatchObject({ code: "file_inaccessible" });
  expect([warnings, await yard.snapshots.list()]).toEqual([[], []]);
});
