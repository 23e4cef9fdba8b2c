import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { collect } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { beginUpload, blobsIn, bytesOf, fileOf, refusal, upload } from "../support/files.js";
import { serverForFile, serverForTest } from "../support/server.js";

const { client, baseUrl, dataDir, create, run } = await serverForFile();
const { files } = client.containers;

const list = (id, query = {}) => collect(files.list(id, query));
const download = ({ id, container_id }) => files.content.retrieve(id, { container_id });
const shared = await create();

test("an upload lands in /mnt/data as the user's, and can be read back and deleted", async () => {
  const content = randomBytes(3 << 20);
  const file = await files.create(shared, { file: await fileOf("data.bin", content) });
  expect(file).toMatchObject({ object: "container.file", bytes: 3 << 20, container_id: shared, source: "user" });
  expect(file.path).toMatch(/^\/mnt\/data\/[0-9a-f]{32}-data\.bin$/);
  expect((await run(shared, `stat -c %U ${file.path}`)).stdout).toBe("oai\n");
  expect(await files.retrieve(file.id, { container_id: shared })).toEqual(file);
  expect((await bytesOf(download(file))).equals(content)).toBe(true);

  await files.delete(file.id, { container_id: shared });
  expect((await run(shared, `test -e ${file.path}`)).outcome.exit_code).toBe(1);
  await expect(download(file)).rejects.toMatchObject({ status: 404 });
});

test("file_ids and a copied file are named after their file", async () => {
  const [a, b] = [await upload(client, "a.csv", "first\n"), await upload(client, "b.csv", "second\n")];
  const id = await create({ file_ids: [a.id] });
  await files.create(id, { file_id: b.id });
  expect((await run(id, `cat ${a.id}-a.csv ${b.id}-b.csv`)).stdout).toBe("first\nsecond\n");
  expect((await list(id)).map(({ source }) => source)).toEqual(["user", "user"]);
});

test.each(["two words.txt", "данные 表.csv", "-rf", "$(x)'&#?%41+.txt", "n".repeat(255), "語".repeat(85)])(
  "the name %j works in both directions",
  async (name) => {
    const file = await files.create(shared, { file: await fileOf(name, name) });
    expect(file.path.endsWith(name)).toBe(true);
    await run(shared, 'mkdir -p out; cp "$FROM" "out/$NAME"', { env: { FROM: file.path, NAME: name } });
    const copy = (await list(shared)).find(({ path }) => path === `/mnt/data/out/${name}`);
    expect(String(await bytesOf(download(copy)))).toBe(name);
  },
);

test("a name too long for Linux is shortened, and keeps its extension", async () => {
  const { path } = await files.create(shared, { file: await fileOf(`${"語".repeat(100)}.csv`) });
  expect(path.split("/").at(-1)).toBe(`${"語".repeat(83)}.csv`);
});

test("generated files are listed, nested ones too, and keep their ids", async () => {
  const id = await create();
  await run(id, "mkdir -p a/b; echo one >a/b/deep.txt; touch {1..30}.txt; mkfifo pipe");
  const before = await list(id, { limit: 7, order: "asc" });
  expect(new Set(before.map(({ path }) => path)).size).toBe(31);
  const deep = before.find(({ path }) => path === "/mnt/data/a/b/deep.txt");
  expect(deep).toMatchObject({ source: "assistant", bytes: 4 });

  await run(id, "rm a/b/deep.txt 1.txt; echo longer >a/b/deep.txt");
  const after = await list(id);
  expect(after).toHaveLength(30);
  expect(after).toContainEqual({ ...deep, bytes: 7 });
  await expect(download({ ...deep, container_id: shared })).rejects.toMatchObject({ status: 404 });
});

test("links that lead out are neither listed nor followed", async () => {
  const id = await create();
  await run(id, "mkdir dir; echo inside | tee swapped dir/passwd real; ln -s real alias; ln -s /etc etc");
  const byName = Object.fromEntries((await list(id)).map((file) => [file.path.slice("/mnt/data/".length), file]));
  expect(Object.keys(byName).sort()).toEqual(["alias", "dir/passwd", "real", "swapped"]);
  expect(String(await bytesOf(download(byName.alias)))).toBe("inside\n");

  await run(id, "ln -sf /etc/passwd swapped; rm -r dir; ln -s /etc dir");
  for (const name of ["swapped", "dir/passwd"]) {
    await expect(download(byName[name])).rejects.toMatchObject(refusal(400, "leads out of /mnt/data"));
  }
  expect(await list(id)).toHaveLength(2);
});

test("a dropped upload leaves nothing in the container", async () => {
  const id = await create();
  const before = blobsIn(dataDir);
  const { sending } = beginUpload(`${baseUrl}/containers/${id}/files`);
  sending.write(Buffer.alloc(100_000));
  await expect.poll(() => blobsIn(dataDir)).not.toEqual(before);
  sending.destroy();
  await expect.poll(() => blobsIn(dataDir)).toEqual(before);
  expect((await run(id, "ls -A")).stdout).toBe("");
});

test.each([
  ["its sandbox dies", (id) => sandboxOf(dataDir, id).kill()],
  ["the file shrinks", (id) => run(id, "truncate -s 0 large")],
])("a download fails if %s", async (_, spoil) => {
  const id = await create();
  await run(id, "truncate -s 300M large");
  // The response is held, since fetch cancels the body of one that is collected.
  const response = await download((await list(id))[0]);
  await spoil(id);
  await expect(response.body.pipeTo(new WritableStream())).rejects.toThrow("terminated");
});

test("an abandoned download does not block the container", async () => {
  const id = await create();
  await run(id, "truncate -s 300M large");
  const [file] = await list(id);
  for (let round = 0; round < 40; round++) await (await download(file)).body.cancel();
  expect((await run(id, "echo alive")).stdout).toBe("alive\n");
});

test("uploads stop at the container's disk limit", async () => {
  const server = await serverForTest({ max_disk: "3m" });
  const id = await server.create();
  const put = async (name) =>
    server.client.containers.files.create(id, { file: await fileOf(name, Buffer.alloc(2 << 20)) });
  await put("first");
  await expect(put("second")).rejects.toMatchObject(refusal(413, "max_disk"));
});
