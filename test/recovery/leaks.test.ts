import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { pack } from "tar-stream";
import { expect, onTestFinished, test } from "vitest";
import { randomHex } from "../../src/protocol/ids.js";
import { DockerRuntime } from "../../src/sandbox/docker/docker-runtime.js";
import { resolveEndpoint } from "../../src/sandbox/docker/endpoint.js";
import { Engine } from "../../src/sandbox/docker/engine.js";
import { Sandbox } from "../../src/sandbox/sandbox.js";
import { AUTO_SHELL, stdoutOf } from "../support/api.js";
import { docker, sandboxesOf } from "../support/engine.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForTest } from "../support/server.js";

const eager = { sweep_interval_ms: 100 };
const TWO_SECONDS = { expires_after: { anchor: "last_active_at", minutes: 2 / 60 } };

test("an idle container expires: its sandbox goes, and its record stays", async () => {
  const { create, run, client, dataDir } = await serverForTest(eager);
  const id = await create(TWO_SECONDS);
  await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
  await expect(run(id, "true")).rejects.toMatchObject({ status: 400, error: { message: "Container is expired." } });
  expect((await client.containers.list()).data).toMatchObject([{ id, status: "expired" }]);
});

test("a container does not expire under a command, or while the model thinks", async () => {
  const { create, run, client, upstream } = await serverForTest({ ...eager, idle_minutes: 2 / 60 });
  expect((await run(await create(), "sleep 3; echo alive")).stdout).toBe("alive\n");
  upstream.script({ ...shellStep("echo alive"), delayMs: 3000 }, { text: "done" });
  expect(stdoutOf(await client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] }))).toEqual([
    "alive\n",
  ]);
});

test("a create that is dropped while its sandbox starts leaves nothing", async () => {
  const { send, client, dataDir } = await serverForTest();
  const drop = new AbortController();
  send("POST", "/containers", { name: "slow", cpus: 0.02 }, { signal: drop.signal }).catch(() => {});
  await expect.poll(() => sandboxesOf(dataDir)).toHaveLength(1);
  drop.abort();
  await expect
    .poll(async () => [...(await sandboxesOf(dataDir)), ...(await client.containers.list()).data])
    .toEqual([]);
});

test("a sandbox that cannot start is an error with the engine's reason, and is cleaned up", async () => {
  const image = `shellyard-test-broken:${randomHex(8)}`;
  const archive = pack();
  // A file where the tools are to be mounted.
  archive.entry({ name: ".shellyard" }, "");
  archive.finalize();
  await text(await docker.importImage(Readable.from(archive), { repo: image }));
  onTestFinished(() => docker.getImage(image).remove({ force: true }));

  const { create, client, dataDir } = await serverForTest({ image });
  await expect(create()).rejects.toMatchObject({
    code: "sandbox_failed",
    message: expect.stringContaining("not a directory"),
  });
  await expect
    .poll(async () => [...(await sandboxesOf(dataDir)), ...(await client.containers.list()).data])
    .toEqual([]);
});

test("two installations on one engine leave each other alone", async () => {
  const [a, b] = [await serverForTest(eager), await serverForTest(eager)];
  const [ofA, ofB] = [await a.create(), await b.create()];
  await a.run(ofA, "echo a > f; sleep 1");
  await b.client.containers.delete(ofB);
  await expect.poll(() => sandboxesOf(b.dataDir)).toEqual([]);
  expect((await a.run(ofA, "cat f")).stdout).toBe("a\n");
  await expect(b.run(ofA, "true")).rejects.toMatchObject({ status: 404 });
});

test("a sandbox whose server never comes back stops by itself", async () => {
  const engine = new Engine(resolveEndpoint(process.env));
  const runtime = new DockerRuntime({ engine, installationId: randomHex(8), log: pino(), onProgress() {} });
  const sandbox = new Sandbox(runtime, randomHex(24));
  onTestFinished(() => runtime.remove(sandbox.id));
  await runtime.create(sandbox.id, {
    image: "shellyard/base",
    memoryBytes: 256 << 20,
    cpus: 0.5,
    processes: 99,
    diskBytes: 1 << 30,
    root: false,
  });

  expect((await sandbox.status(500)).limits).toEqual({ memoryBytes: 256 << 20, cpus: 0.5, processes: 99 });
  sandbox.disconnect();
  expect(await docker.getContainer(`shellyard-${sandbox.id}`).wait()).toMatchObject({ StatusCode: 0 });
});

test.for([false, true])(
  "a request that is dropped before anything has run leaves no container (stream: %s)",
  async (stream) => {
    const { send, client, upstream, dataDir } = await serverForTest();
    upstream.script({ hang: true });
    const drop = new AbortController();
    send("POST", "/responses", { model: "m", input: "go", tools: [AUTO_SHELL], stream }, { signal: drop.signal }).catch(
      () => {},
    );
    await expect.poll(async () => [upstream.requests.length, (await sandboxesOf(dataDir)).length]).toEqual([1, 1]);
    drop.abort();
    await expect
      .poll(async () => [...(await sandboxesOf(dataDir)), ...(await client.containers.list()).data])
      .toEqual([]);
  },
);
