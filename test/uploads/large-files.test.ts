import { createHash, randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { expect, onTestFinished, test } from "vitest";
import { removeSandboxes } from "../support/engine.js";
import { beginUpload, FORM_END } from "../support/files.js";
import { newDataDir } from "../support/server.js";
import { spawnServer } from "../support/server-process.js";

const MEGABYTES = 128;
const block = randomBytes(1 << 20);
const content = Array(MEGABYTES).fill(block);

async function digestOf(chunks) {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

async function uploadTo(url) {
  const { sending, answer } = beginUpload(url);
  await pipeline([...content, FORM_END], sending);
  return json(await answer);
}

test("128 MB passes each way, to the store and to a small container, with flat memory", async () => {
  const dataDir = newDataDir();
  const server = await spawnServer(dataDir);
  onTestFinished(async () => {
    await server.stop();
    await removeSandboxes(dataDir);
    rmSync(dataDir, { recursive: true });
  });
  const { client, baseUrl } = server;
  const container_id = await server.create({ memory_limit: "96m" });
  const digest = await digestOf(content);
  const before = server.peakMemoryMb();

  const file = await uploadTo(`${baseUrl}/files`);
  expect(await digestOf((await client.files.content(file.id)).body)).toBe(digest);

  const copied = await client.containers.files.create(container_id, { file_id: file.id });
  const direct = await uploadTo(`${baseUrl}/containers/${container_id}/files`);
  expect((await server.run(container_id, `sha256sum ${copied.path}`)).stdout).toContain(digest);
  expect(await digestOf((await client.containers.files.content.retrieve(direct.id, { container_id })).body)).toBe(
    digest,
  );

  expect(server.peakMemoryMb() - before).toBeLessThan(100);
});
