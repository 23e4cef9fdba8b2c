import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { onKubernetes } from "../support/backend.js";
import { runningSandboxesOf, sandboxesOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { isParked, park } from "../support/parking.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ sweep_interval_ms: 100 });
const { client, create, run, send, upstream } = server;
const ask = (input, fields = {}) => client.responses.create({ model: "m", input, tools: [AUTO_SHELL], ...fields });

test("a parked container keeps its id and files, and loses its processes", async () => {
  const own = await serverForTest({ max_containers: 1, admission_wait_ms: 0 });
  const id = await own.create();
  await own.run(
    id,
    "echo a > a; chmod 751 a; ln -s a link; echo b > ~/b; echo c > /tmp/c; sleep 999 >/dev/null 2>&1 &",
  );

  const parked = await park(own, id);
  expect(parked).toMatchObject({ id, status: "running", parked_bytes: expect.any(Number) });
  expect(parked.parked_until - parked.last_active_at).toBe(7 * 86_400);
  await expect.poll(() => runningSandboxesOf(own.dataDir)).toEqual([]);

  const other = await own.create();
  await expect(own.run(id, "true")).rejects.toMatchObject({ status: 429 });
  await own.client.containers.delete(other);

  const { stdout } = await own.run(id, "stat -c %a a; cat link ~/b /tmp/c; pgrep -c sleep");
  expect(stdout).toBe(onKubernetes ? "751\na\nb\n0\n" : "751\na\nb\nc\n0\n");
  expect(await own.client.containers.retrieve(id)).not.toHaveProperty("parked_until");
});

test("retrieving, listing, watching and fetching a cited file leave it parked", async () => {
  upstream.script(shellStep("echo chart > a.txt; : > empty"), { text: "See /mnt/data/a.txt and /mnt/data/empty" });
  const response = await ask("go");
  const container_id = containerOf(response);
  const [cited, empty] = response.output.at(-1).content[0].annotations.map(({ file_id }) => file_id);
  const before = await client.containers.files.retrieve(cited, { container_id });
  await park(server, container_id);

  const contentOf = async (id) => (await client.containers.files.content.retrieve(id, { container_id })).text();
  expect([await contentOf(cited), await contentOf(empty)]).toEqual(["chart\n", ""]);
  expect(await client.containers.files.retrieve(cited, { container_id })).toEqual(before);
  expect(await client.get(`/containers/${container_id}/usage`)).toMatchObject({ memory_bytes: 0, processes: 0 });
  for (const status of ["running", "parked"])
    expect((await client.containers.list({ status })).data.map(({ id }) => id)).toContain(container_id);
  expect(await isParked(server, container_id)).toBe(true);
});

test("an idle conversation is parked, and the model is told once what did not survive", async () => {
  const own = await serverForTest({ idle_minutes: 0.01, sweep_interval_ms: 100 });
  const turn = (previous_response_id) =>
    own.client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], previous_response_id });
  own.upstream.script(shellStep("echo kept > a"), { text: "one" });
  const first = await turn(undefined);
  await expect.poll(async () => (await own.client.containers.list({ status: "parked" })).data).toHaveLength(1);

  await own.client.post(`/containers/${containerOf(first)}`, { body: { expires_after: { minutes: 5 } } });
  own.upstream.script(shellStep("cat a"), { text: "two" }, { text: "three" });
  const second = await turn(first.id);
  await turn(second.id);
  expect([containerOf(second), stdoutOf(second)]).toEqual([containerOf(first), ["kept\n"]]);
  const told = own.upstream.requests.map(({ body }) => /started again.*ackground processes/.test(JSON.stringify(body)));
  expect(told).toEqual([true, true, false]);
});

test("it cannot be parked under a command", async () => {
  const id = await create();
  const running = run(id, "touch began; until [ -e go ]; do sleep 0.05; done");
  await expect.poll(async () => (await run(id, "ls")).stdout).toBe("began\n");
  await expect(park(server, id)).rejects.toMatchObject({ status: 409, code: "container_in_use" });
  await run(id, "touch go");
  expect((await running).outcome.exit_code).toBe(0);
});

test("requests that arrive together wake it once", async () => {
  const id = await create();
  await run(id, "touch log");
  await Promise.all([park(server, id), park(server, id)]);
  await Promise.all([1, 2, 3, 4].map(() => run(id, "echo x >> log")));
  expect((await run(id, "wc -l < log")).stdout).toBe("4\n");
});

test("deleting a parked container removes all that was kept of it", async () => {
  const own = await serverForTest();
  const id = await own.create();
  await park(own, id);
  await own.client.containers.delete(id);
  await expect.poll(() => sandboxesOf(own.dataDir)).toEqual([]);
  expect(readdirSync(join(own.dataDir, "blobs"))).toEqual([]);
  expect((await own.send("POST", `/containers/${id}/park`)).status).toBe(404);
});

test("a parked container outlives a kill -9 and the next server's sweep", async () => {
  const { start } = installation("--sweep-interval-ms", "100");
  const first = await start();
  const id = await first.create();
  await first.run(id, "echo kept > a");
  await park(first, id);
  await first.stop("SIGKILL");

  const second = await start();
  await second.run(await second.create(), "sleep 0.5");
  expect(await isParked(second, id)).toBe(true);
  expect((await second.run(id, "cat a")).stdout).toBe("kept\n");
});

test("other memory and CPUs come with the same files", async () => {
  const id = await create({ memory_limit: "128m" });
  const allocate = "python3 -c 'bytearray(200 << 20)' 2>/dev/null; echo $?; cat a";
  await run(id, "echo kept > a");
  if (!onKubernetes) expect((await run(id, allocate)).stdout).toBe("137\nkept\n");

  const changed = await send("POST", `/containers/${id}`, { memory_limit: "600m", cpus: 0.5 });
  expect(await changed.json()).toMatchObject({ id, memory_limit: "600m", cpus: 0.5 });
  expect((await run(id, allocate)).stdout).toBe("0\nkept\n");
});

test("a restart for another size keeps the container's place and files, whatever the bounds on parking", async () => {
  const own = await serverForTest({ max_containers: 1, max_parked_containers: 0, sweep_interval_ms: 10 });
  const id = await own.create({ memory_limit: "256m" });
  await own.run(id, "echo kept > a");
  const waiting = own.create().catch(({ status }) => status);
  expect(await own.client.post(`/containers/${id}`, { body: { memory_limit: "1g" } })).toMatchObject({ id });
  expect((await own.run(id, "cat a")).stdout).toBe("kept\n");
  expect(await waiting).toBe(429);
  await expect.poll(() => sandboxesOf(own.dataDir)).toHaveLength(1);
});
