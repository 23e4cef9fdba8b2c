import { expect, test } from "vitest";
import { query } from "../support/engine.js";
import { blobsIn, fileOf, manifest, upload } from "../support/files.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";

const OVER = { status: 429, code: "insufficient_quota", message: expect.stringContaining("quota_storage") };

test("a tenant's Files, Skills and snapshots share its quota, and a deletion makes room", async () => {
  const { start, dataDir } = installation();
  const first = await start();
  const addSkill = async ({ client }) => client.skills.create({ files: [await fileOf("SKILL.md", manifest())] });
  await addSkill(first);
  // An older Shellyard stored no size for a skill.
  const [{ bytes: skillBytes }] = query(dataDir, "select bytes from skill_versions");
  await first.stop();
  query(dataDir, "update skill_versions set bytes = null returning id");

  const server = await start(["--quota-storage", "100k"]);
  const { client } = server;
  await expect.poll(() => query(dataDir, "select bytes from skill_versions")).toEqual([{ bytes: skillBytes }]);
  const id = await server.create();
  const takeSnapshot = () => client.post(`/containers/${id}/snapshots`, { body: {} });
  const snapshot = await takeSnapshot();
  const file = await upload(client, "rest", Buffer.alloc(102_400 - skillBytes - snapshot.bytes));
  for (const add of [() => upload(client, "a", "a"), () => addSkill(server), takeSnapshot])
    await expect(add()).rejects.toMatchObject(OVER);
  expect(blobsIn(dataDir)).toHaveLength(3);

  const other = await withNewKey(
    { ...server, dataDir },
    { name: "other", tenant: "other", settings: { quota_storage: "1m" } },
  );
  await upload(other.client, "large", Buffer.alloc(500_000));
  await client.files.delete(file.id);
  await upload(client, "a", "a");
});
