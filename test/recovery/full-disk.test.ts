import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AUTO_SHELL } from "../support/api.js";
import { query, removeSandboxes } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { spawnServer } from "../support/server-process.js";

const canMount = process.platform === "linux" && process.getuid() === 0;

test.runIf(canMount)("a full disk is an error that loses nothing, and passes when there is room again", async () => {
  const dataDir = folderWith();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=8m", "tmpfs", dataDir]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", dataDir]));
  const { client, create, run, stop } = await spawnServer(dataDir);
  onTestFinished(() => stop().then(() => removeSandboxes(dataDir)));
  const ask = (input) => client.responses.create({ model: "literal", input, tools: [AUTO_SHELL] });
  const [before, id] = [await ask("echo before"), await create()];

  expect(() => writeFileSync(join(dataDir, "ballast"), Buffer.alloc(8 << 20))).toThrow("ENOSPC");
  await expect(ask("echo during")).rejects.toMatchObject({
    status: 507,
    message: expect.stringContaining("disk is full"),
  });
  await expect(client.conversations.create({})).rejects.toMatchObject({ status: 507 });
  expect(await client.responses.retrieve(before.id)).toEqual(before);

  rmSync(join(dataDir, "ballast"));
  expect((await run(id, "echo kept")).stdout).toBe("kept\n");
  expect((await ask("echo after")).output_text).toContain("after");
  expect(query(dataDir, "pragma integrity_check")).toEqual([{ integrity_check: "ok" }]);
});
