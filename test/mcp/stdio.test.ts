import { readdirSync } from "node:fs";
import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test, vi } from "vitest";
import { docker, sandboxOf } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";
import { CLI, quickEnv } from "../support/server-process.js";
import { APPROVE, connect, REVISIONS } from "./support.js";

test.each(REVISIONS)("revision %s: commands run once approved, and nothing outlives the client", async (revision) => {
  const temporary = folderWith();
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [CLI, "mcp", "--pool-size", "0", "--approval", "client"],
    env: { ...quickEnv, TMPDIR: temporary },
    cwd: temporary,
    stderr: "ignore",
  });
  const onQuestion = vi.fn().mockReturnValueOnce({ action: "decline" }).mockReturnValue(APPROVE);
  const { client, create, run } = await connect(transport, { revision, onQuestion });
  const id = await create();
  await expect(run(id, "touch declined")).rejects.toThrow("user rejected");
  expect((await run(id, "touch approved; ls")).stdout).toBe("approved\n");

  const { Id } = await sandboxOf(join(temporary, readdirSync(temporary)[0]), id).inspect();
  await client.close();
  await expect.poll(() => docker.listContainers({ all: true, filters: { id: [Id] } }), { timeout: 20_000 }).toEqual([]);
  await expect.poll(() => readdirSync(temporary), { timeout: 20_000 }).toEqual([]);
});

test("stdout holds nothing but the protocol", async () => {
  const { code, stdout } = await shellyard(["mcp", "--pool-size", "0", "--log-level", "debug"], { input: "junk\n" });
  expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
});

test("operator approval is refused, with the way to get it", async () => {
  expect(await shellyard(["mcp", "--approval", "operator"])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("/mcp"),
  });
});
