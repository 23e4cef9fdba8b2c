import { expect, test } from "vitest";
import { collect } from "../support/api.js";
import { blobsIn, bytesOf, citationsOf } from "../support/files.js";
import { withNewKey } from "../support/keys.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ sweep_interval_ms: 100 });
const { client, create, run, dataDir } = server;
const { files } = client.containers;

async function cite(container_id, command, { client, upstream } = server) {
  upstream.script(shellStep(command), { text: "See /mnt/data/chart.png" });
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id } }];
  const response = await client.responses.create({ model: "m", input: "go", tools });
  return { id: citationsOf(response)[0].file_id, warnings: response.warnings };
}
const textOf = async (container_id, id, api = server) =>
  String(await bytesOf(api.client.containers.files.content.retrieve(id, { container_id })));

test("a citation keeps the file as it was, and a listed id follows the path", async () => {
  const container = await create();
  const first = await cite(container, "echo first > chart.png; touch -d @0 chart.png");
  const [listed] = (await files.list(container)).data;
  const second = await cite(container, "echo other > chart.png; touch -d @0 chart.png");
  expect((await cite(container, "true")).id).toBe(second.id);
  await run(container, "echo latest > chart.png");

  const texts = await Promise.all([first, second, listed].map(({ id }) => textOf(container, id)));
  expect(texts).toEqual(["first\n", "other\n", "latest\n"]);
  expect(await files.retrieve(first.id, { container_id: container })).toMatchObject({
    path: "/mnt/data/chart.png",
    bytes: 6,
  });
  const stranger = await withNewKey(server, { name: "stranger", tenant: "stranger" });
  await expect(textOf(container, first.id, stranger)).rejects.toMatchObject({ status: 404 });
  await expect(textOf(await create(), first.id)).rejects.toMatchObject({ status: 404 });

  await client.containers.delete(container);
  await expect.poll(() => blobsIn(dataDir)).not.toContain(first.id);
});

test("deleting a citation spares a newer file, and deleting a file takes its citations", async () => {
  const container_id = await create();
  const remove = ({ id }) => files.delete(id, { container_id });
  const [first, second, third] = [
    await cite(container_id, "echo 1 > chart.png"),
    await cite(container_id, "echo 2 > chart.png"),
    await cite(container_id, "echo 3 > chart.png"),
  ];
  await remove(first);
  expect((await run(container_id, "ls")).stdout).toBe("chart.png\n");
  await remove(third);
  expect((await run(container_id, "ls; echo 4 > chart.png")).stdout).toBe("");
  expect(await textOf(container_id, second.id)).toBe("2\n");

  const [listed] = (await files.list(container_id)).data;
  await run(container_id, "rm chart.png");
  await remove(listed);
  await expect(remove(listed)).rejects.toMatchObject({ status: 404 });
  for (const { id } of [first, second, third]) {
    await expect(textOf(container_id, id)).rejects.toMatchObject({ status: 404 });
    expect(blobsIn(dataDir)).not.toContain(id);
  }
});

test("a container's copies take no more than its disk may", async () => {
  const small = await serverForTest({ max_disk: "64m" });
  const container = await small.create();
  const first = await cite(container, "truncate -s 40M chart.png", small);
  expect(await cite(container, "true", small)).toEqual({ id: first.id, warnings: undefined });
  expect((await cite(container, "echo >> chart.png", small)).warnings).toMatchObject([
    { code: "citation_follows_path" },
  ]);
});

test("a file that is too large to copy is cited by its listed id, with a warning", async () => {
  const container = await create();
  const { id, warnings } = await cite(container, "truncate -s 300M chart.png");
  expect((await files.list(container)).data).toMatchObject([{ id }]);
  expect(warnings).toMatchObject([{ code: "citation_follows_path" }]);
});

test("path lists one folder, page by page, and a list that was cut says so", async () => {
  const id = await create();
  await run(id, "mkdir -p 🐚/deep 🐚2 many; touch 🐚/{a,b,deep/c} 🐚2/d; cd many; seq 10001 | xargs touch");
  const all = await files.list(id, { limit: 1 }).asResponse();
  expect(all.headers.get("x-shellyard-warning")).toContain("list_cut");
  expect((await all.json()).warnings).toMatchObject([{ code: "list_cut", message: expect.stringContaining("'path'") }]);

  for (const path of ["🐚", "/mnt/data/🐚/"]) {
    const paths = (await collect(files.list(id, { path, limit: 1 }))).map((file) =>
      file.path.replace("/mnt/data/🐚/", ""),
    );
    expect(paths.sort()).toEqual(["a", "b", "deep/c"]);
  }
  expect((await files.list(id, { path: "absent" })).data).toEqual([]);
  for (const query of ["path=../../etc", "path=a&path=b"])
    expect(await (await server.send("GET", `/containers/${id}/files?${query}`)).json()).toMatchObject({
      data: [],
      warnings: [{ code: "malformed_filter" }],
    });
});
