import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { sandboxesOf, sandboxOf } from "../support/engine.js";
import { withNewKey } from "../support/keys.js";
import { isParked, listed, park } from "../support/parking.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForTest } from "../support/server.js";

const QUICK = { idle_minutes: 0.01, sweep_interval_ms: 100 };

import { onPostgres } from "../support/backend.js";

async function fateOf(server, id) {
  const look = async () => {
    const { status, parked_until } = await listed(server, id);
    return parked_until ? "parked" : status;
  };
  await expect.poll(look).not.toBe("running");
  return look();
}

const autoContainer = async ({ client }, options = {}) =>
  containerOf(
    await client.responses.create({
      model: "literal",
      input: "touch a",
      tools: [{ type: "shell", environment: { type: "container_auto", ...options } }],
    }),
  );

async function usedContainer(server, options = {}, command = "touch a") {
  const id = await server.create(options);
  await server.run(id, command);
  return id;
}

const expires_after = { minutes: 0.01 };

test.for([
  [{}, autoContainer, {}, "parked"],
  [{}, autoContainer, { on_idle: "expire" }, "expired"],
  [{}, autoContainer, { expires_after }, "expired"],
  [{}, autoContainer, { expires_after, on_idle: "park" }, "parked"],
  [{}, usedContainer, {}, "expired"],
  [{ on_idle: "expire" }, autoContainer, {}, "expired"],
  [{ on_idle: "expire" }, usedContainer, { on_idle: "park" }, "parked"],
  [{ on_idle: "park" }, usedContainer, {}, "parked"],
  [{ on_idle: "park" }, usedContainer, { expires_after }, "expired"],
])("with the settings %j, %o with %j ends up %s", async ([settings, make, options, fate]) => {
  const server = await serverForTest({ ...QUICK, ...settings });
  expect(await fateOf(server, await make(server, options))).toBe(fate);
});

test("one in which nothing ran or was written is not kept", async () => {
  const server = await serverForTest({ ...QUICK, pool_size: 1 });
  server.upstream.script({ text: "Hello." });
  const response = await server.client.responses.create({ model: "m", input: "hi", tools: [AUTO_SHELL] });
  expect(await fateOf(server, containerOf(response))).toBe("expired");
});

test("a program that keeps a CPU busy puts off parking until it has finished", async () => {
  const server = await serverForTest({ ...QUICK, on_idle: "park" });
  const id = await usedContainer(server, {}, "(timeout 4 sh -c 'while :; do :; done'; touch done) >/dev/null 2>&1 &");
  expect(await fateOf(server, id)).toBe("parked");
  expect((await server.run(id, "ls")).stdout).toBe("done\n");
});

test("it is put off for no longer than max_busy_minutes", async () => {
  const server = await serverForTest({ ...QUICK, on_idle: "park", max_busy_minutes: 0 });
  expect(await fateOf(server, await usedContainer(server, {}, "yes >/dev/null 2>&1 &"))).toBe("parked");
});

test("a parked container expires after park_days", async () => {
  const server = await serverForTest({ sweep_interval_ms: 100, park_days: 2 / 86_400 });
  const id = await usedContainer(server);
  await park(server, id);
  await expect.poll(() => sandboxesOf(server.dataDir)).toEqual([]);
  await expect(server.run(id, "true")).rejects.toMatchObject({ message: "400 Container is expired." });
});

test("at the bound, the tenant that holds most loses its longest unused container", async () => {
  const server = await serverForTest({ max_parked_disk: "7m" });
  const greedy = await withNewKey(server, { name: "greedy", tenant: "greedy" });
  const parkedWith = async (user, megabytes) => {
    const id = await usedContainer(user, {}, `head -c ${megabytes}M /dev/urandom > a`);
    await park(user, id);
    return id;
  };
  const modest = await parkedWith(server, 1);
  const ids = [await parkedWith(greedy, 2), await parkedWith(greedy, 2), await parkedWith(greedy, 2)];

  expect(await isParked(server, modest)).toBe(true);
  expect(await Promise.all(ids.map((id) => isParked(greedy, id)))).toEqual([false, true, true]);
  await expect(greedy.run(ids[0], "true")).rejects.toThrow("max_parked_disk");
  await expect(parkedWith(server, 8)).rejects.toMatchObject({ status: 409, code: "too_large" });

  const metrics = await fetch(new URL("/metrics", server.baseUrl), { headers: { authorization: `Bearer ${API_KEY}` } });
  expect(await metrics.text()).toMatch(
    /"evicted"} 1\n.*^shellyard_parked_containers 3\n.*^shellyard_parked_bytes 5\d{6}\n/ms,
  );
});

test("the number of parked containers is bounded too", async () => {
  const server = await serverForTest({ max_parked_containers: 1 });
  const ids = [await usedContainer(server), await usedContainer(server)];
  for (const id of ids) await park(server, id);
  await expect(server.run(ids[0], "true")).rejects.toThrow("max_parked_containers");
});

test("a conversation whose parked sandbox was pruned goes on in a new container, and the model is told", async () => {
  const server = await serverForTest();
  const ask = (previous_response_id) =>
    server.client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], previous_response_id });
  server.upstream.script(shellStep("touch a"), { text: "one" }, shellStep("ls"), { text: "two" });
  const first = await ask(undefined);
  await park(server, containerOf(first));
  await sandboxOf(server.dataDir, containerOf(first)).remove();

  expect(stdoutOf(await ask(first.id))).toEqual([""]);
  expect(JSON.stringify(server.upstream.requests[2].body)).toContain("is gone");
});

test("Python and a persistent shell work after a wake", async () => {
  const server = await serverForTest();
  const container = await server.create({ shell_mode: "persistent" });
  const python = async (input) =>
    (
      await server.client.responses.create({
        model: "literal",
        input,
        tools: [{ type: "code_interpreter", container }],
      })
    ).output_text;
  await python("x = 1");
  await server.run(container, "mkdir d; cd d; export A=kept");
  await park(server, container);
  expect((await server.run(container, "echo $PWD $A")).stdout).toBe("/mnt/data/d kept\n");
  expect(await python("print('x' in globals())")).toContain("False");
});

// An ephemeral server has no use for PostgreSQL.
test.skipIf(onPostgres)("where a sandbox goes when it stops, the files are kept in an archive", async () => {
  const server = await serverForTest({ pool_size: 1 }, { ephemeral: true });
  const id = await usedContainer(server, { memory_limit: "2g", env: { A: "kept" } }, "echo a > a; echo b > ~/b");
  const before = sandboxOf(server.dataDir, id);
  await park(server, id);
  await expect.poll(() => before.inspect().catch(({ statusCode }) => statusCode)).toBe(404);

  expect((await server.run(id, "cat a ~/b; echo $A")).stdout).toBe("a\nb\nkept\n");
  expect((await sandboxOf(server.dataDir, id).inspect()).HostConfig.Memory).toBe(2 ** 31);
});

test.skipIf(onPostgres)("a container whose files cannot be archived goes on running", async () => {
  const server = await serverForTest({}, { ephemeral: true });
  const id = await usedContainer(server, {}, "echo a > a; chmod 0 a");
  await expect(park(server, id)).rejects.toMatchObject({ code: "pack_failed" });
  expect((await server.run(id, "chmod 600 a; cat a")).stdout).toBe("a\n");
});

test("a service starts again at a wake, with the variables that it was permitted with, and a link wakes it", async () => {
  const server = await serverForTest();
  const program = "net.createServer((socket) => socket.on('error', () => {}).end(process.env.A)).listen(7000)";
  const target = await server.create({ env: { A: "first" }, service: { command: ["node", "-e", program] } });
  await server.send("POST", `/containers/${target}`, { env: { A: "second" } });
  const id = await server.create({ links: [{ name: "db", container_id: target, ports: [7000] }] });
  await expect(park(server, target)).rejects.toMatchObject({ code: "container_in_use" });
  await park(server, id);
  await park(server, target);
  await expect.poll(async () => (await server.run(id, "cat </dev/tcp/db/7000")).stdout).toBe("first");
});

test.skipIf(onPostgres)(
  "a file that cannot be unpacked costs only itself, and a restart refuses to lose it",
  async () => {
    const server = await serverForTest({}, { ephemeral: true });
    const tooDeep = "for i in $(seq 20); do d=$(printf %0250d $i); mkdir $d; cd $d; done; touch deep";
    const id = await usedContainer(server, {}, `echo kept > ~/a; ${tooDeep}`);
    const resized = await server.send("POST", `/containers/${id}`, { memory_limit: "256m" });
    expect((await resized.json()).error).toMatchObject({ code: "unpack_failed" });

    await park(server, id);
    expect((await server.run(id, "cat ~/a")).stdout).toBe("kept\n");
    expect((await listed(server, id)).warnings).toMatchObject([{ code: "files_not_restored" }]);
  },
);
