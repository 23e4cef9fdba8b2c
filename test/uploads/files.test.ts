import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { inMemory } from "../../src/uploads/content.js";
import { Files } from "../../src/uploads/files.js";
import { createUploadPurger } from "../../src/uploads/purge.js";
import { Skills } from "../../src/uploads/skills.js";
import { collect } from "../support/api.js";
import { query } from "../support/engine.js";
import {
  beginUpload,
  blobsIn,
  bytesOf,
  FORM_END,
  fileOf,
  manifest,
  refusal,
  upload,
  withStore,
} from "../support/files.js";
import { serverForFile, serverForTest } from "../support/server.js";

const { client, baseUrl, dataDir, send } = await serverForFile({ max_file_size: "1m", sweep_interval_ms: 100 });

test("a file is stored, listed, downloaded and deleted", async () => {
  const content = randomBytes(300_000);
  const file = await upload(client, "data.bin", content);
  expect(file).toMatchObject({ object: "file", bytes: 300_000, filename: "data.bin", expires_at: null });
  expect(await client.files.retrieve(file.id)).toEqual(file);
  expect((await client.files.list()).data).toContainEqual(file);
  expect((await bytesOf(client.files.content(file.id))).equals(content)).toBe(true);

  expect(await client.files.delete(file.id)).toEqual({ id: file.id, object: "file", deleted: true });
  await expect(client.files.content(file.id)).rejects.toMatchObject(refusal(404, `No such File object: ${file.id}`));
  expect(blobsIn(dataDir)).not.toContain(file.id);
});

test.each(["你好.txt", "two words.html", 'a "quoted" name; 100%.txt', "line\nbreak", "📊.csv"])(
  "the name %j survives, and the download is an attachment",
  async (name) => {
    const file = await upload(client, name, "");
    expect(file).toMatchObject({ filename: name, bytes: 0 });
    const { headers } = await client.files.content(file.id);
    const [, plain, encoded] = /^attachment; filename="(.*?)"(?:; filename\*=UTF-8''(.*))?$/.exec(
      headers.get("content-disposition"),
    );
    expect(encoded ? decodeURIComponent(encoded) : plain.replaceAll("\\", "")).toBe(name);
    expect(headers.get("x-content-type-options")).toBe("nosniff");
  },
);

test("lists page, and filter by purpose", async () => {
  const ids = [];
  for (const name of ["a", "b", "c"]) ids.push((await upload(client, name, name, { purpose: "evals" })).id);
  const listed = await collect(client.files.list({ purpose: "evals", limit: 2, order: "asc" }));
  expect(listed.map(({ id }) => id)).toEqual(ids);
});

test("a refused upload names its fault and leaves nothing", async () => {
  const before = blobsIn(dataDir);
  await expect(upload(client, "a", "a", { purpose: "fun" })).rejects.toMatchObject({
    ...refusal(400, "user_data"),
    param: "purpose",
  });
  await expect(client.files.create({ purpose: "user_data" })).rejects.toMatchObject(refusal(400, "'file'"));
  expect((await (await send("POST", "/files", {})).json()).error.message).toContain("multipart/form-data");
  for (const size of [2 ** 20 + 1, 2 ** 23]) {
    await expect(upload(client, "big", Buffer.alloc(size))).rejects.toMatchObject(refusal(413, "max_file_size"));
  }
  const { sending, answer } = beginUpload(`${baseUrl}/files`);
  sending.end("no closing boundary");
  expect((await json(await answer)).error.message).toContain("multipart body cannot be read");
  expect(blobsIn(dataDir)).toEqual(before);
});

test("a file of exactly the limit is taken, and a larger one is refused before it has been sent", async () => {
  const exact = beginUpload(`${baseUrl}/files`);
  exact.sending.end(Buffer.concat([Buffer.alloc(2 ** 20), Buffer.from(FORM_END)]));
  expect((await json(await exact.answer)).bytes).toBe(2 ** 20);

  const declared = beginUpload(`${baseUrl}/files`, { "content-length": 2 ** 30 });
  const endless = beginUpload(`${baseUrl}/files`);
  endless.sending.write(Buffer.alloc(2 ** 21));
  for (const { sending, answer } of [declared, endless]) {
    expect((await answer).statusCode).toBe(413);
    sending.destroy();
  }
});

test("a dropped upload leaves no file", async () => {
  const server = await serverForTest();
  const { sending } = beginUpload(`${server.baseUrl}/files`);
  sending.write(Buffer.alloc(100_000));
  await expect.poll(() => blobsIn(server.dataDir)).toHaveLength(1);
  sending.destroy();
  await expect.poll(() => blobsIn(server.dataDir)).toEqual([]);
  expect((await server.client.files.list()).data).toEqual([]);
});

test("an Idempotency-Key makes a retry return the first file", async () => {
  const create = async (content) =>
    client.files.create(
      { file: await fileOf("a.txt", content), purpose: "user_data" },
      { headers: { "Idempotency-Key": "once" } },
    );
  expect(await create("same")).toEqual(await create("same"));
  await expect(create("other")).rejects.toMatchObject(refusal(400, "Idempotency-Key"));
});

test("an expired file is gone, from the disk too", async () => {
  const file = await upload(client, "a", "a", { expires_after: { anchor: "created_at", seconds: 3600 } });
  expect(file.expires_at).toBe(file.created_at + 3600);
  query(dataDir, "update files set expires_at = 1 where id = ? returning id", file.id);
  await expect(client.files.retrieve(file.id)).rejects.toMatchObject({ status: 404 });
  await expect.poll(() => blobsIn(dataDir)).not.toContain(file.id);
});

const owner = (tenant) => ({ tenant, settings: {} });

test("the sweeper removes what a crash left, and spares stored files and running uploads", async () => {
  const { store, dir, draftOf } = await withStore();
  const kept = await new Files(store).create(owner("a"), await draftOf("kept"), { purpose: "user_data" });
  const running = await draftOf("running");
  for (const name of ["draft-old", "file-without-row"]) writeFileSync(join(dir, "blobs", name), "x");
  await createUploadPurger(store)();
  expect(blobsIn(dir).map((name) => join(dir, "blobs", name))).toEqual([running.path, store.blobs.pathOf(kept.id)]);
});

test("a write that fails, as on a full disk, leaves nothing", async () => {
  const { store, dir, draftOf } = await withStore();
  const full = Object.assign(new Error("no space left"), { code: "ENOSPC" });
  async function* failing() {
    yield Buffer.from("begun");
    throw full;
  }
  await expect(store.blobs.draft(Readable.from(failing()))).rejects.toBe(full);
  await expect(store.blobs.keep(await draftOf("a"), "id", () => Promise.reject(full))).rejects.toBe(full);
  expect(blobsIn(dir)).toEqual([]);
});

test("a tenant sees no other's files or skills", async () => {
  const { store, draftOf } = await withStore();
  const [files, skills] = [new Files(store), new Skills(store)];
  const file = await files.create(owner("a"), await draftOf("a"), { purpose: "user_data" });
  const parts = [inMemory("SKILL.md", Buffer.from(manifest()))];
  const skill = await skills.create(owner("a"), parts);
  const attempts = await Promise.allSettled([
    files.content("b", file.id),
    files.delete("b", file.id),
    skills.content("b", skill.id),
    skills.createVersion(owner("b"), skill.id, parts, true),
    skills.deleteVersion("b", skill.id, "1"),
    skills.delete("b", skill.id),
  ]);
  expect(attempts.map(({ reason }) => reason?.status)).toEqual(Array(6).fill(404));
  for (const service of [files, skills]) {
    expect((await service.list("b", { limit: 9, order: "asc" })).data).toEqual([]);
    expect((await service.list("a", { limit: 9, order: "asc" })).data).toHaveLength(1);
  }
});
