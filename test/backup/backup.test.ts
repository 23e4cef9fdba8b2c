import { randomBytes } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { toFile } from "openai";
import { expect, test } from "vitest";
import { backUp } from "../../src/backup/backup.js";
import { loadSettings } from "../../src/settings/load.js";
import { Blobs } from "../../src/store/data-dir/blobs.js";
import { apiAt, collect, stdoutOf } from "../support/api.js";
import { databaseUrlOf, onPostgres } from "../support/backend.js";
import { query, sandboxesOf } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { park } from "../support/parking.js";
import { shellyard } from "../support/run-program.js";
import { serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const DONE = { code: 0, stderr: "" };
const storeOf = (dataDir) => ["--data-dir", dataDir, "--database-url", databaseUrlOf(dataDir) ?? ""];
const upload = async ({ client }, content) =>
  client.files.create({ file: await toFile(content, "data.bin"), purpose: "user_data" });
const contentOf = async ({ client }, id) => Buffer.from(await (await client.files.content(id)).arrayBuffer());

test("a backup taken under load restores whole, beside the original", async () => {
  const [original, copy] = [installation(), installation()];
  const server = await original.start([], {});
  const team = await withNewKey({ ...server, dataDir: original.dataDir }, { name: "team" });
  const container_id = await team.create();
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id } }];
  const snapshot = await team.client.post(`/containers/${container_id}/snapshots`);

  const [responses, contents, kept] = [new Map(), new Map(), []];
  let isLoaded = true;
  const work = async () => {
    while (isLoaded) {
      const content = randomBytes(100_000);
      const word = content.toString("hex", 0, 8);
      responses.set((await team.client.responses.create({ model: "literal", input: `echo ${word}`, tools })).id, word);
      const { id } = await upload(team, content);
      contents.set(id, content);
      if (contents.size % 2) kept.push(id);
      else await team.client.files.delete(id);
    }
  };
  const load = Promise.all([work(), work(), work()]);
  await expect.poll(() => responses.size).toBeGreaterThan(20);
  const before = { responses: [...responses], files: [...kept] };
  const file = join(folderWith(), "backup.tar");
  expect(await shellyard(["backup", file, ...storeOf(original.dataDir)])).toMatchObject(DONE);
  expect(responses.size).toBeGreaterThan(before.responses.length);
  isLoaded = false;
  await load;

  expect(await shellyard(["restore", file, ...storeOf(copy.dataDir)])).toMatchObject(DONE);
  const { baseUrl } = await copy.start(["--sweep-interval-ms", "50"], {});
  const restored = apiAt(baseUrl, team.key);
  for (const [id, word] of before.responses)
    expect(stdoutOf(await restored.client.responses.retrieve(id))).toEqual([`${word}\n`]);
  const files = (await collect(restored.client.files.list())).map(({ id }) => id);
  expect(files).toEqual(expect.arrayContaining(before.files));
  for (const id of files) expect((await contentOf(restored, id)).equals(contents.get(id))).toBe(true);
  const logged = (await turnLogOf(copy.dataDir)).map((record) => record?.response);
  expect(logged).toEqual(expect.arrayContaining(before.responses.map(([id]) => id)));
  expect(readFileSync(join(copy.dataDir, "api-key"))).toEqual(readFileSync(join(original.dataDir, "api-key")));
  expect((await restored.run(await restored.create({ snapshot_id: snapshot.id }), "echo new")).stdout).toBe("new\n");

  await expect(restored.run(container_id, "true")).rejects.toMatchObject({ code: "container_expired" });
  expect((await team.run(container_id, "echo untouched")).stdout).toBe("untouched\n");
  expect(await sandboxesOf(original.dataDir)).toHaveLength(1);
});

test("a file that is deleted during a backup is in it, and --adopt takes the sessions over", async () => {
  const [original, copy] = [installation(), installation()];
  const server = await original.start();
  const id = await server.create();
  await server.run(id, "echo mine > note");
  const content = randomBytes(1000);
  const { id: fileId } = await upload(server, content);

  // In the backup, the container is long past its deadline.
  await server.stop();
  query(original.dataDir, "update containers set last_active_at = 0, expires_at = 1200000");
  // Nobody reads it yet, so the backup stalls in its first entry.
  const output = new PassThrough({ highWaterMark: 1 });
  const backingUp = backUp(
    loadSettings({ env: {}, flags: { data_dir: original.dataDir, database_url: databaseUrlOf(original.dataDir) } }),
    output,
  );
  await expect.poll(() => output.readableLength).toBeGreaterThan(0);
  await new Blobs(original.dataDir).remove(fileId);
  const [input] = await Promise.all([buffer(output), backingUp]);

  expect(await shellyard(["restore", "-", "--adopt", ...storeOf(copy.dataDir)], { input })).toMatchObject(DONE);
  const restored = await copy.start();
  expect(await contentOf(restored, fileId)).toEqual(content);
  expect((await restored.run(id, "cat note")).stdout).toBe("mine\n");
});

// An ephemeral server parks as Kubernetes does, and has no use for PostgreSQL.
test.skipIf(onPostgres)("a container that is parked as an archive is in the backup", async () => {
  const [server, copy] = [await serverForTest({}, { ephemeral: true }), installation()];
  const id = await server.create();
  await server.run(id, "echo kept > note");
  await park(server, id);

  const file = join(folderWith(), "backup.tar");
  expect(await shellyard(["backup", file, ...storeOf(server.dataDir)])).toMatchObject(DONE);
  expect(await shellyard(["restore", file, ...storeOf(copy.dataDir)])).toMatchObject(DONE);
  expect((await (await copy.start()).run(id, "cat note")).stdout).toBe("kept\n");
});

test.runIf(onPostgres).for([
  [["--adopt"], /^$/],
  [[], /Warning: .* also holds a SQLite database/],
])(
  "a restore into PostgreSQL with %j keeps the newer turn log in the folder of a SQLite database",
  async ([flags, warning]) => {
    const [source, file] = [folderWith(), join(folderWith(), "backup.tar")];
    const log = join(source, "turns/old.jsonl");
    mkdirSync(join(source, "turns"));
    writeFileSync(log, "first\n");
    await shellyard(["keys", "create", "one", "--data-dir", source]);
    await shellyard(["backup", file, "--data-dir", source]);
    writeFileSync(log, "first\nsecond\n");

    const result = await shellyard(["restore", file, ...flags, ...storeOf(source)]);
    expect(result).toMatchObject({ code: 0, stderr: expect.stringMatching(warning) });
    expect(readFileSync(log, "utf8")).toBe("first\nsecond\n");
  },
);

test("a damaged backup restores nothing, and a database is never overwritten", async () => {
  const [source, target] = [folderWith(), folderWith()];
  const file = join(folderWith(), "backup.tar");
  expect((await shellyard(["backup", file, "--data-dir", source])).stderr).toContain("There is no database");
  expect(existsSync(file)).toBe(false);
  await shellyard(["keys", "create", "one", "--data-dir", source]);
  await shellyard(["backup", file, "--data-dir", source]);
  expect((await shellyard(["restore", file, "--data-dir", source])).stderr).toContain("has a database already");

  const whole = readFileSync(file);
  const flipped = Buffer.from(whole).fill(1, 5000, 5001);
  for (const damaged of [whole.subarray(0, 5000), whole.subarray(0, -2048), flipped, "no tar ".repeat(100), ""]) {
    writeFileSync(file, damaged);
    const result = await shellyard(["restore", file, "--data-dir", target]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("not a whole backup") });
    expect(readdirSync(target)).toEqual([]);
  }
});

test("a restore into a used folder mends damaged files, and keeps a turn log that has grown", async () => {
  const source = folderWith({ "turns/cut.jsonl": "first\nsecond\n", "turns/grown.jsonl": "first\n" });
  const file = join(folderWith(), "backup.tar");
  const server = await serverForTest();
  await upload(server, Buffer.from("whole"));
  cpSync(join(source, "turns"), join(server.dataDir, "turns"), { recursive: true });
  await shellyard(["backup", file, ...storeOf(server.dataDir)]);

  const blob = `blobs/${readdirSync(join(server.dataDir, "blobs"))[0]}`;
  const target = folderWith({ [blob]: "damaged", "turns/cut.jsonl": "first\n", "turns/grown.jsonl": "first\nlater\n" });
  expect(await shellyard(["restore", file, ...storeOf(target)])).toMatchObject(DONE);
  const contents = [blob, "turns/cut.jsonl", "turns/grown.jsonl"].map((path) =>
    readFileSync(join(target, path), "utf8"),
  );
  expect(contents).toEqual(["whole", "first\nsecond\n", "first\nlater\n"]);
});
