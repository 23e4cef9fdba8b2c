import { expect, test } from "vitest";
import { collect } from "../support/api.js";
import { fileOf } from "../support/files.js";
import { serverForFile } from "../support/server.js";

const { client, create, run } = await serverForFile();

test("only blocks in use count against the disk limit, for uploads and snapshots", async () => {
  const id = await create();
  await run(id, "truncate -s 10G x; echo end >> x; ln x hard; ln -s x soft");
  await client.containers.files.create(id, { file: await fileOf("two", "ab") });
  const snapshot = await client.post(`/containers/${id}/snapshots`, { body: {} });
  expect(snapshot.bytes).toBeLessThan(1e6);
  const restored = await create({ snapshot_id: snapshot.id });
  expect((await run(restored, "stat -c %s x; tail -c 4 x")).stdout).toBe(`${10 * 2 ** 30 + 4}\nend\n`);
});

test("a snapshot that fits has its sparse files in full, for any reader of tar", async () => {
  const id = await create();
  await run(id, "truncate -s 5M x");
  expect((await client.post(`/containers/${id}/snapshots`, { body: {} })).bytes).toBeGreaterThan(5 << 20);
});

test.for(["asc", "desc"])(
  "paging (%s) visits each file once, skips those that go, and finds new ones at its end",
  async (order) => {
    const id = await create();
    await run(id, "seq 400 | xargs touch");
    const all = await collect(client.containers.files.list(id, { order, limit: 100 }));
    expect(new Set(all.map(({ path }) => path)).size).toBe(400);

    const gone = [...all.slice(30, 35), ...all.slice(100, 300)];
    await run(id, `rm ${gone.map(({ path }) => path).join(" ")}; touch new`);
    const rest = await collect(client.containers.files.list(id, { order, after: all[0].id }));
    const kept = all.slice(1).filter((file) => !gone.includes(file));
    expect(rest.map(({ path }) => path)).toEqual([
      ...kept.map(({ path }) => path),
      ...(order === "asc" ? ["/mnt/data/new"] : []),
    ]);
  },
);
