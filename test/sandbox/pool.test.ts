import { expect, onTestFinished, test } from "vitest";
import { API_KEY, AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { busyboxImage } from "../support/busybox-image.js";
import { docker, sandboxesOf, sandboxOf } from "../support/engine.js";
import { engineProxy } from "../support/engine-proxy.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { claimWarm } from "../support/pool.js";
import { shellStep, startScriptedUpstream } from "../support/scripted-upstream.js";
import { serverForTest } from "../support/server.js";

const countOf = async ({ dataDir }) => (await sandboxesOf(dataDir)).length;

test("a warm sandbox gets its limits, variables, policy and owner when it is claimed", async () => {
  const server = await serverForTest({ pool_size: 1 });
  const other = await withNewKey(server, { name: "other", tenant: "other" });
  const network_policy = { type: "allowlist", allowed_domains: ["example.test"] };
  const id = await claimWarm(other, { memory_limit: "512m", cpus: 0.5, env: { WORD: "bound" }, network_policy });

  const hog = await other.run(id, "python -c 'b = b\"x\" * (700 << 20)'");
  expect(hog.stderr).toContain("ran out of memory (512 MiB");
  const quota = "cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us /sys/fs/cgroup/cpu.max 2>/dev/null";
  expect((await other.run(id, quota)).stdout).toMatch(/^50000\b/);
  expect((await other.run(id, "echo $WORD $https_proxy")).stdout).toBe("bound http://127.0.0.1:18080\n");
  await expect(server.run(id, "true")).rejects.toMatchObject({ status: 404 });
});

test("a sandbox serves one container, and the pool replaces it", async () => {
  const server = await serverForTest({ pool_size: 1, max_pool_size: 1 });
  const first = await claimWarm(server);
  const used = sandboxOf(server.dataDir, first);
  await server.run(first, "touch /mnt/data/mine /tmp/mine");
  await server.client.containers.delete(first);

  const second = await claimWarm(server);
  expect((await server.run(second, "find /mnt/data /tmp -mindepth 1")).stdout).toBe("");
  await expect.poll(() => used.inspect().catch(({ statusCode }) => statusCode)).toBe(404);
  await expect.poll(() => countOf(server)).toBe(2);
});

test("a request for another user, or for little memory, never gets a warm sandbox", async () => {
  const server = await serverForTest({ pool_size: 1, root: "allowed" });
  await expect.poll(async () => (await fetch(server.baseUrl.replace("/v1", "/readyz"))).status).toBe(200);
  const small = await server.send("POST", "/containers", { name: "small", memory_limit: "64m" });
  expect(small.headers.get("x-shellyard-pool")).toBe("miss");
  const answer = await server.send("POST", "/containers", { name: "root", user: "root" });
  expect(answer.headers.get("x-shellyard-pool")).toBe("miss");
  expect((await server.run((await answer.json()).id, "id -u")).stdout).toBe("0\n");
});

test("the pool grows under a burst, up to its bound, and shrinks after it", async () => {
  const server = await serverForTest({
    pool_size: 1,
    max_pool_size: 3,
    pool_cooldown_ms: 8000,
    sweep_interval_ms: 100,
  });
  const burst = await Promise.all(Array.from({ length: 5 }, () => server.create()));
  const counts = new Set();
  const countWarm = async () => {
    const count = (await countOf(server)) - burst.length;
    counts.add(count);
    return count;
  };
  await expect.poll(countWarm).toBe(3);
  await expect.poll(countWarm).toBe(1);
  expect(Math.max(...counts)).toBe(3);
});

test("a listed image is kept warm, and follows its tag", async () => {
  const [repo, tag] = ["shellyard-test/moving", `pid${process.pid}`];
  const image = `${repo}:${tag}`;
  const publish = async (version) => docker.getImage(await busyboxImage({ files: { version } })).tag({ repo, tag });
  await publish("one");
  onTestFinished(() => docker.getImage(image).remove({ force: true }));
  const pooled = { pool_size: 1, max_pool_size: 1, pool_images: [image], allowed_images: [image] };
  const server = await serverForTest({ ...pooled, sweep_interval_ms: 100 });
  const version = async () => (await server.run(await claimWarm(server, { image }), "cat /version")).stdout;
  expect(await version()).toBe("one");

  await expect.poll(() => countOf(server)).toBe(3);
  await publish("two");
  const { Id } = await docker.getImage(image).inspect();
  await expect.poll(async () => (await sandboxesOf(server.dataDir)).some(({ ImageID }) => ImageID === Id)).toBe(true);
  expect(await version()).toBe("two");
});

test("a listed image that cannot be had does not hold up the default one", async () => {
  const server = await serverForTest({ pool_size: 1, pool_images: ["shellyard/absent"] });
  expect((await server.run(await claimWarm(server), "echo fine")).stdout).toBe("fine\n");
});

test("limits that a killed server had not bound yet are bound by the next", async () => {
  const engine = await engineProxy();
  const { start, dataDir } = installation();
  const first = await start(["--pool-size", "1"], { SHELLYARD_API_KEY: API_KEY, DOCKER_HOST: engine.host });
  await expect.poll(async () => (await fetch(first.baseUrl.replace("/v1", "/readyz"))).status).toBe(200);
  engine.hold(/\/update/);
  first.create({ memory_limit: "512m" }).catch(() => {});
  await expect.poll(async () => (await first.client.containers.list()).data).toHaveLength(1);
  await first.stop("SIGKILL");

  const second = await start();
  const [{ id }] = (await second.client.containers.list()).data;
  expect((await sandboxOf(dataDir, id).inspect()).HostConfig.Memory).toBe(1 << 30);
  expect((await second.run(id, "python -c 'b = b\"x\" * (700 << 20)'")).stderr).toContain("(512 MiB");
});

test.for(["SIGKILL", "SIGTERM"])(
  "a sandbox that had not started yet at a %s is started by the next server",
  async (signal) => {
    const engine = await engineProxy();
    const { start } = installation("--approval", "client");
    const first = await start([], { SHELLYARD_API_KEY: API_KEY, DOCKER_HOST: engine.host });
    engine.hold(/\/containers\/create/);
    const asked = await first.client.responses.create({ model: "literal", input: "true", tools: [AUTO_SHELL] });
    await first.stop(signal);
    expect((await (await start()).run(containerOf(asked), "echo here")).stdout).toBe("here\n");
  },
);

test("the model is asked while a cold sandbox starts, and a deletion does not wait for the engine", async () => {
  const [engine, upstream] = [await engineProxy(), await startScriptedUpstream()];
  onTestFinished(upstream.close);
  const { start, dataDir } = installation("--upstream-url", upstream.url);
  const server = await start([], { SHELLYARD_API_KEY: API_KEY, DOCKER_HOST: engine.host });
  const respond = () => server.client.responses.create({ model: "scripted", input: "Go.", tools: [AUTO_SHELL] });
  // An image's first response waits for the probe of its environment.
  upstream.script({ text: "Hello." });
  await respond();

  const release = engine.hold(/^POST \S*\/containers\/create/);
  upstream.script(shellStep("echo late"), { text: "Done." });
  const responding = respond();
  await expect.poll(() => upstream.requests).toHaveLength(1);
  release();
  const response = await responding;
  expect(stdoutOf(response)).toEqual(["late\n"]);

  const id = response.tools[0].environment.container_id;
  const sandbox = sandboxOf(dataDir, id);
  const releaseRemoval = engine.hold(/^DELETE /);
  expect(await server.client.delete(`/containers/${id}`)).toMatchObject({ deleted: true });
  expect((await sandbox.inspect()).State.Running).toBe(true);
  releaseRemoval();
  await expect.poll(() => sandbox.inspect().catch(({ statusCode }) => statusCode)).toBe(404);
});
