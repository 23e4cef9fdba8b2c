import { once } from "node:events";
import { existsSync, lstatSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect } from "node:net";
import { describe, expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { asRoot, sandboxOf } from "../support/engine.js";
import { engineProxy } from "../support/engine-proxy.js";
import { folderWith } from "../support/folder.js";
import { installation } from "../support/installation.js";
import { park } from "../support/parking.js";
import { runProgram } from "../support/run-program.js";
import { CLI } from "../support/server-process.js";

const MEGABYTE = "head -c 1000000 /dev/zero | tr '\\0' a";

/** A server whose engine is behind a proxy, which can tell whether a command's output passes through it. */
async function behindProxy(...flags) {
  const [engine, { start, dataDir }] = [await engineProxy(), installation("--pool-size", "0", ...flags)];
  const restart = () => start([], { DOCKER_HOST: engine.host, SHELLYARD_API_KEY: API_KEY });
  const folderOf = async (id) => (await sandboxOf(dataDir, id).inspect()).HostConfig.Binds?.[0]?.split(":")[0];
  const wayOf = async (server, id) => {
    const before = engine.bytesAnswered();
    expect((await server.run(id, MEGABYTE, { max_output_length: 1_000_000 })).stdout).toHaveLength(1_000_000);
    return engine.bytesAnswered() - before < 1_000_000 ? "socket" : "engine";
  };
  return { engine, dataDir, server: await restart(), restart, folderOf, wayOf };
}

test("output bypasses the engine, also after a restart and a wake, and the folder goes with its container", async () => {
  const { server, restart, folderOf, wayOf } = await behindProxy();
  const id = await server.create();
  expect(await wayOf(server, id)).toBe("socket");
  await server.stop();

  const next = await restart();
  expect(await wayOf(next, id)).toBe("socket");
  await park(next, id);
  const folder = await folderOf(id);
  rmSync(folder, { recursive: true });
  expect(await wayOf(next, id)).toBe("socket");
  await next.client.containers.delete(id);
  await expect.poll(() => existsSync(folder)).toBe(false);
});

test("a sandbox finds no way out through the folder, even as root", async () => {
  const { server, dataDir, folderOf } = await behindProxy("--root", "allowed");
  const [id, rootId] = [await server.create(), await server.create({ user: "root" })];
  expect((await server.run(id, "ls /.shellyard/private")).stderr).toContain("Permission denied");
  expect(await server.run(rootId, "cd /.shellyard/private/server && ls -A . ../server/.. && touch a")).toMatchObject({
    stdout: ".:\n\n../server/..:\nserver\n",
    stderr: expect.stringContaining("Read-only file system"),
  });
  expect(await folderOf(id)).not.toBe(await folderOf(rootId));
  expect(readdirSync(await folderOf(id))).toEqual([]);
  const sandboxId = sandboxOf(dataDir, id).id.replace("shellyard-", "");
  expect((await server.run(id, "cat /proc/self/mountinfo")).stdout).not.toContain(sandboxId);
});

test("a link in the place of the folder is not mounted", async () => {
  const { server, dataDir, folderOf } = await behindProxy();
  const id = await server.create();
  await server.run(id, "true");
  await park(server, id);
  const [folder, other] = [await folderOf(id), folderWith({ "secret.txt": "" })];
  rmSync(folder, { recursive: true });
  symlinkSync(other, folder);

  await server.run(id, "true");
  expect(await asRoot(sandboxOf(dataDir, id), "ls /.shellyard/private/server; echo $?")).toBe("0");
  expect([lstatSync(folder).isDirectory(), readdirSync(other)]).toEqual([true, ["secret.txt"]]);
});

test("another program of this machine that connects is dropped, and the supervisor is not", async () => {
  const { server, restart, dataDir, folderOf, wayOf } = await behindProxy();
  const id = await server.create();
  const [sandbox, socket] = [sandboxOf(dataDir, id), `${await folderOf(id)}/socket`];
  await server.stop();
  await asRoot(sandbox, "pkill -STOP -f '/node .*supervisor[.]cjs' -n");

  const way = wayOf(await restart(), id);
  await expect.poll(() => existsSync(socket)).toBe(true);
  const [talker, silent] = [connect(socket), connect(socket)].map((each) => each.on("error", () => {}).resume());
  const silentClosed = once(silent, "close");
  talker.write("x".repeat(200));
  await once(talker, "close");
  await asRoot(sandbox, "pkill -CONT -f 'supervisor[.]cjs'");
  expect(await way).toBe("socket");
  await silentClosed;
  expect([talker.bytesRead, silent.bytesRead]).toEqual([0, 0]);
});

describe("the engine carries the channel", () => {
  test("with direct_socket off, when nothing of this machine is mounted", async () => {
    const { server, folderOf, wayOf } = await behindProxy("--direct-socket", "false");
    const id = await server.create();
    expect([await wayOf(server, id), await folderOf(id)]).toEqual(["engine", undefined]);
  });

  test("if it refuses mounts from its host", async () => {
    const { engine, server, folderOf, wayOf } = await behindProxy();
    engine.rewrite((text) => text.replace(/("Binds":\[".*?):ro"/, '$1:no"'));
    const id = await server.create();
    expect([await wayOf(server, id), await folderOf(id)]).toEqual(["engine", undefined]);
    expect(server.printed.stderr).toContain("The direct socket is not used, since the engine refused");
  });

  test("if /tmp is read-only, as under systemd's ProtectSystem", async () => {
    const TMPDIR = folderWith();
    const script =
      'mount --rbind /tmp /tmp && mount --bind "$TMPDIR" "$TMPDIR" && mount -o remount,bind,ro /tmp && exec "$@"';
    const command = [process.execPath, CLI, "run", "--no-stdin", "grep -c private/server /proc/mounts; echo ran"];
    const args = ["--map-root-user", "--mount", "sh", "-c", script, "-", ...command];
    const result = await runProgram("unshare", args, { cwd: folderWith(), env: { TMPDIR } });
    expect(result).toEqual({ code: 0, stdout: "0\nran\n", stderr: "" });
  });

  test("if the sandbox cannot reach the socket, and later sandboxes then get no folder", async () => {
    const { engine, server, folderOf, wayOf } = await behindProxy();
    engine.rewrite((text) => text.replace("private/server:ro", "private/absent:ro"));
    const [first, second] = [await server.create(), await server.create()];
    expect([await wayOf(server, first), await folderOf(second)]).toEqual(["engine", undefined]);
    expect(server.printed.stderr).toContain("The direct socket is not used, since a sandbox could not reach it");
  });
});
