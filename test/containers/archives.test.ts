import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { wholeTar } from "../../src/containers/files/whole-tar.js";
import { AUTO_SHELL, collect, stdoutOf } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ sweep_interval_ms: 200, root: "allowed" });
const { client, run, create } = server;
const id = await create();

const headers = { "content-type": "application/x-tar" };
const sendTar = (method, path, body, api = server) => api.send(method, path, undefined, { body, headers });
const put = (path, body, container = id) => sendTar("PUT", `/containers/${container}/archive?path=${path}`, body);
const get = (path) => server.send("GET", `/containers/${id}/archive?path=${path}`);
const bytesOf = async (response) => Buffer.from(await (await response).arrayBuffer());
const errorOf = async (response) => (await (await response).json()).error.message;
const tarOf = (folder) => execFileSync("tar", ["-c", "--owner=55", "-C", folder, "."], { maxBuffer: 1 << 26 });
const namesIn = (input) => execFileSync("tar", ["-t"], { input, encoding: "utf8" }).trim().split("\n").sort();

test("a folder goes in and comes out, with its modes, links and hidden files", async () => {
  const folder = folderWith({ "bin/run": "echo ran", ".git/HEAD": "", "-dash": "" });
  symlinkSync("bin/run", join(folder, "link"));
  const tar = tarOf(folder);
  expect(await (await put("new/project", tar)).json()).toMatchObject({ path: "/mnt/data/new/project" });
  expect((await run(id, "cd new/project; ./link; readlink link; stat -c %U bin/run")).stdout).toBe(
    "ran\nbin/run\noai\n",
  );
  expect(namesIn(await bytesOf(get("new/project")))).toEqual(namesIn(tar));
  expect(namesIn(await bytesOf(get("/mnt/data/new/project/-dash")))).toEqual(["-dash"]);
  expect((await get("absent")).status).toBe(404);
});

test("an archive is unpacked with the rights of the commands' user", async () => {
  const tar = tarOf(folderWith({ file: "" }));
  expect(await errorOf(put("/etc", tar))).toContain("Permission denied");
  expect(await (await put("/tmp", tar)).json()).toMatchObject({ path: "/tmp" });
  expect((await run(id, "stat -c %a /tmp /tmp/file")).stdout).toBe("1777\n755\n");
  expect(await errorOf(get("/etc/shadow"))).toContain("permission denied");
  const asRoot = await create({ user: "root" });
  await put("/opt", tar, asRoot);
  expect((await run(asRoot, "stat -c %U /opt/file")).stdout).toBe("root\n");
});

test("a transfer that is not whole fails", async () => {
  const tar = tarOf(folderWith({ a: "a", b: "b" }));
  expect(await errorOf(put("cut", tar.subarray(0, 1536)))).toContain("cut off");
  expect(await errorOf(put("cut", randomBytes(8 << 20)))).toContain("not a tar");
  await run(id, "mkdir locked; touch locked/a locked/b; chmod 0 locked/b");
  await expect(bytesOf(get("locked"))).rejects.toThrow();
  await expect(client.post(`/containers/${id}/snapshots`)).rejects.toThrow("readable");
  await run(id, "rm -rf locked");
});

test("a tar passes unchanged, however it is split", async () => {
  const tar = tarOf(folderWith({ empty: "", zeros: Buffer.alloc(2048), ["n".repeat(200)]: randomBytes(700) }));
  for (const size of [1, 100, 512, 513, tar.length]) {
    const pieces = Array.from({ length: Math.ceil(tar.length / size) }, (_, at) =>
      tar.subarray(at * size, (at + 1) * size),
    );
    expect(Buffer.concat(await collect(wholeTar(pieces))).equals(tar)).toBe(true);
  }
});

test("containers start from a snapshot, which has the files and no environment", async () => {
  const domain_secrets = [{ domain: "api.test", name: "TOKEN", value: "secret-value" }];
  const source = await create({
    shell_mode: "persistent",
    env: { GIVEN: "given-value" },
    network_policy: { type: "allowlist", allowed_domains: ["api.test"], domain_secrets },
  });
  await run(source, "echo work >a; ln a b; echo home >~/c; touch /tmp/d; export LATER=later-value");
  const snapshot = await client.post(`/containers/${source}/snapshots`, { body: { name: "deps" } });
  expect(snapshot).toMatchObject({ object: "snapshot", name: "deps", expires_at: null });
  const tar = await bytesOf(server.send("GET", `/snapshots/${snapshot.id}/content`));
  expect(tar.length).toBe(snapshot.bytes);
  expect(String(tar)).not.toMatch(/(secret|given|later)-value/);

  const look = 'cat b ~/c; ls /tmp/d 2>/dev/null; echo "[$GIVEN]"; echo changed >a';
  for (const user of ["oai", "1234"])
    expect((await run(await create({ snapshot_id: snapshot.id, user }), look)).stdout).toBe("work\nhome\n[]\n");

  const elsewhere = await serverForTest();
  const imported = await (await sendTar("POST", "/snapshots?name=cache", tar, elsewhere)).json();
  const tools = [{ ...AUTO_SHELL, environment: { type: "container_auto", snapshot_id: imported.id } }];
  const turn = (input, previous_response_id?) =>
    elsewhere.client.responses.create({ model: "literal", tools, input, previous_response_id });
  const first = await turn(look);
  expect(stdoutOf(first)).toEqual(["work\nhome\n[]\n"]);
  expect(stdoutOf(await turn("cat a", first.id))).toEqual(["changed\n"]);
});

test("snapshots are listed, deleted and expire, and their bytes go with them", async () => {
  const take = (body) => client.post(`/containers/${id}/snapshots`, { body });
  const blobs = () => readdirSync(join(server.dataDir, "blobs"));
  const kept = await take({});
  const brief = await take({ expires_after: { seconds: 1 } });
  await expect.poll(blobs, { timeout: 20_000 }).not.toContain(brief.id);
  expect((await client.get("/snapshots")).data[0]).toEqual(kept);
  await client.delete(`/snapshots/${kept.id}`);
  expect(blobs()).not.toContain(kept.id);
  await expect(create({ snapshot_id: kept.id })).rejects.toThrow("not found");
});

test("an import must be a whole tar within the disk limit", async () => {
  const small = await serverForTest({ max_disk: "1m" });
  const tar = tarOf(folderWith({ big: Buffer.alloc(8 << 20) }));
  expect(await errorOf(sendTar("POST", "/snapshots", tar, small))).toContain("max_disk");
  expect(await errorOf(sendTar("POST", "/snapshots", tar.subarray(0, 4096), small))).toContain("cut off");
  expect(readdirSync(join(small.dataDir, "blobs"))).toEqual([]);
});
