import { basename } from "node:path";
import { expect, test } from "vitest";
import { openStore } from "../../src/store/store.js";
import { databaseUrlOf, psql } from "../support/backend.js";
import { folderWith } from "../support/folder.js";

const installationAt = async (databaseUrl) => {
  const store = await openStore(folderWith(), { databaseUrl, besideServer: true });
  return store.close().then(() => store.installationId);
};

/** The tables that Kysely's migrator leaves for another application. */
const otherKysely = (schema) => `create schema if not exists ${schema};
  create table ${schema}.kysely_migration (name varchar(255) primary key, timestamp varchar(255) not null);
  create table ${schema}.kysely_migration_lock (id varchar(255) primary key, is_locked integer not null default 0);
  insert into ${schema}.kysely_migration values ('2024-01-01-users', '2024-01-01T00:00:00.000Z')`;

const tablesIn = (url, schema) =>
  psql(url, `select tablename from pg_tables where schemaname = '${schema}' order by 1`);

test("another application's migrations, in a schema of their own, are left alone", async () => {
  const url = databaseUrlOf(folderWith());
  psql(url, otherKysely("shop"));
  expect(await installationAt(url)).toBe(await installationAt(url));
  expect(psql(url, "select name from shop.kysely_migration")).toBe("2024-01-01-users\n");
});

test.for([
  ["migrations", otherKysely("public")],
  ["table of one of our names", "create table files (path text)"],
])("another application's %s in the same schema: nothing changes, and the advice works", async ([, statement]) => {
  const dataDir = folderWith();
  const url = databaseUrlOf(dataDir);
  psql(url, statement);
  const before = tablesIn(url, "public");
  await expect(installationAt(url)).rejects.toThrow(
    /Another application's tables are in the schema public.*search_path/,
  );

  const role = basename(dataDir).replaceAll("-", "_").toLowerCase();
  psql(
    url,
    `create role ${role} login; create schema yard authorization ${role}; alter role ${role} set search_path = yard`,
  );
  await installationAt(url.replace("postgres@", `${role}@`));
  expect(tablesIn(url, "yard")).toContain("containers");
  expect(tablesIn(url, "public")).toBe(before);
});

test("two installations share a database and a role, each in its schema", async () => {
  const url = databaseUrlOf(folderWith());
  psql(url, "create schema second");
  expect(await installationAt(url)).not.toBe(await installationAt(`${url}?options=-c%20search_path%3Dsecond`));
});

test("a schema that later comes first in the search path does not hide the data", async () => {
  const url = databaseUrlOf(folderWith());
  const first = await installationAt(url);
  psql(url, "create schema postgres");
  expect(await installationAt(url)).toBe(first);
});

test("a role that may not make tables is told so", async () => {
  const url = databaseUrlOf(folderWith());
  psql(url, "drop role if exists guest; create role guest login");
  await expect(installationAt(url.replace("postgres@", "guest@"))).rejects.toThrow(
    /permission denied for schema public.*create schema/,
  );
});
