import { describe, expect, test } from "vitest";
import { exited } from "../support/api.js";
import { withNewKey } from "../support/keys.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";
import { connect, overHttp, REVISIONS } from "./support.js";

const server = await serverForFile({ policy: { deny: ["^forbidden"] } });

describe.each(REVISIONS)("over HTTP, revision %s", (revision) => {
  test("a client creates a container, runs commands in it and deletes it", async () => {
    const { client, use, create, run } = await connect(overHttp(server), { revision });
    expect(client.getProtocolEra()).toBe(revision === "older" ? "legacy" : "modern");
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
      ...["create_container", "list_containers", "delete_container"],
      ...["shell", "read_file", "write_file", "list_files"],
    ]);

    const container_id = await create({ shell_mode: "persistent" });
    const commands = ["cd /tmp; echo out; echo err >&2; false", "pwd", "sleep 60"];
    expect((await use("shell", { container_id, commands, timeout_ms: 1500 })).output).toMatchObject([
      { stdout: "out\n", stderr: "err\n", outcome: exited(1) },
      { stdout: "/tmp\n", outcome: exited(0) },
      { outcome: { type: "timeout" } },
    ]);
    expect(await turnLogOf(server.dataDir)).toContainEqual(
      expect.objectContaining({ type: "command", session: container_id, key: "owner", commands }),
    );

    expect((await use("list_containers")).data[0].id).toBe(container_id);
    await use("delete_container", { container_id });
    await expect(run(container_id, "true")).rejects.toThrow(`Container with id '${container_id}' not found.`);
  });

  test("closing the request ends its command", async () => {
    const { client, create, call } = await connect(overHttp(server), { revision });
    const container_id = await create();
    const sleepers = async () => (await server.run(container_id, "pgrep -cx sleep")).stdout;
    const running = call("shell", { container_id, commands: ["sleep 600"] }).catch(() => {});
    await expect.poll(sleepers, { timeout: 20_000 }).toBe("1\n");
    await client.close();
    await running;
    await expect.poll(sleepers, { timeout: 20_000 }).toBe("0\n");
  });
});

test.for([
  ["park", "its files are kept"],
  ["expire", "it expires"],
])("with on_idle %s, a model reads what becomes of an idle container", async ([on_idle, words]) => {
  const { client } = await connect(overHttp(await serverForTest({ on_idle })));
  expect((await client.listTools()).tools[0].description).toContain(words);
});

test("files are written, listed and read, as text and as bytes", async () => {
  const { use, create, run } = await connect(overHttp(server));
  const container_id = await create();
  await use("write_file", { container_id, path: "a/note.txt", content: "héllo" });
  await use("write_file", { container_id, path: "/mnt/data/raw", content: "AP8B", encoding: "base64" });

  expect((await run(container_id, "cat a/note.txt; od -An -tx1 raw")).stdout).toBe("héllo 00 ff 01\n");
  expect(await use("read_file", { container_id, path: "a/note.txt" })).toMatchObject({ content: "héllo", bytes: 6 });
  expect(await use("read_file", { container_id, path: "raw" })).toMatchObject({ content: "AP8B", encoding: "base64" });
  expect((await use("list_files", { container_id })).files).toHaveLength(2);
  expect((await use("list_files", { container_id, path: "a/" })).files).toEqual([
    { path: "/mnt/data/a/note.txt", bytes: 6 },
  ]);
});

test("a call that cannot be done is a tool error that says why", async () => {
  const { use, create, run } = await connect(overHttp(server));
  const container_id = await create();
  await run(container_id, "head -c 600000 /dev/zero > big; ln -s /etc/hostname link");
  for (const [name, args, message] of [
    ["read_file", { path: "missing" }, "is not a file"],
    ["read_file", { path: "big" }, "limit of 512k"],
    ["read_file", { path: "../../etc/hostname" }, "outside /mnt/data"],
    ["read_file", { path: "link" }, "leads out of /mnt/data"],
    ["write_file", { path: "x", content: "not base64!", encoding: "base64" }, "not base64"],
    ["shell", { commands: ["forbidden thing"] }, "policy denies"],
    ["shell", { commands: ["true"], timeout_ms: 1e9 }, "max_command_timeout_ms"],
    ["shell", { command: "true" }, "commands"],
  ])
    await expect(use(name, { container_id, ...args })).rejects.toThrow(message);
  await expect(create({ image: "unlisted" })).rejects.toThrow("allowed_images");
});

test("a key is needed, and reaches only its tenant's containers", async () => {
  expect((await fetch(new URL("/mcp", server.baseUrl), { method: "POST", body: "{}" })).status).toBe(401);

  const { key } = await withNewKey(server, { name: "other", tenant: "other" });
  const container_id = await server.create();
  const other = await connect(overHttp(server, key));
  expect((await other.use("list_containers")).data).toEqual([]);
  await expect(other.run(container_id, "true")).rejects.toThrow("not found");
  await expect(other.use("list_files", { container_id })).rejects.toThrow("not found");
});
