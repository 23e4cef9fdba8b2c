import { expect, test } from "vitest";
import { containerOf, stdoutOf } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { listed } from "../support/parking.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ sweep_interval_ms: 100, max_memory: "2g" });
const { client, create, run } = server;
const change = (id, body, api = server) => api.client.post(`/containers/${id}`, { body });
const turn = (input, options, previous) =>
  client.responses.create({
    model: "literal",
    input,
    tools: [{ type: "shell", environment: { type: "container_auto", ...options } }],
    previous_response_id: previous?.id,
  });

test("a later turn gets more memory, other CPUs and variables, with the same files and processes", async () => {
  const allocate = "python3 -c 'bytearray(600 << 20)' 2>/dev/null; echo $? $A $B";
  const first = await turn(`echo kept > a; sleep 999 >/dev/null 2>&1 & ${allocate}`, {
    memory_limit: "512m",
    env: { A: "1" },
  });
  const second = await turn(
    `${allocate}; cat a; pgrep -c sleep`,
    { memory_limit: "1g", cpus: 0.5, env: { B: "2" } },
    first,
  );

  expect([...stdoutOf(first), ...stdoutOf(second)]).toEqual(["137 1\n", "0 2\nkept\n1\n"]);
  expect((await sandboxOf(server.dataDir, containerOf(first)).inspect()).HostConfig.NanoCpus).toBe(5e8);
  await turn("true", {}, second);
  expect(await listed(server, containerOf(first))).toMatchObject({ memory_limit: "1g", cpus: 0.5 });
});

test("a persistent shell follows a change of variables", async () => {
  const id = await create({ shell_mode: "persistent", env: { A: "1" } });
  await run(id, "own=3");
  await change(id, { env: { B: "2" } });
  expect((await run(id, "echo $A $B $own")).stdout).toBe("2 3\n");
});

test("a new idle time counts at once, and ends the default of parking", async () => {
  const id = containerOf(await turn("touch a", {}));
  expect(await change(id, { expires_after: { minutes: 0.01 } })).toMatchObject({ on_idle: "expire" });
  await expect.poll(async () => (await listed(server, id)).status).toBe("expired");
});

test.for([
  [{ memory_limit: "3g" }, "max_memory"],
  [{ cpus: 9999 }, "that the engine has"],
  [{ expires_after: { minutes: 1e6 } }, "max_idle_minutes"],
  [{ image: "shellyard/full" }, "image"],
])("%j is refused, and nothing else in the request is changed", async ([body, words]) => {
  const id = await create();
  await expect(change(id, { ...body, metadata: { a: "b" } })).rejects.toThrow(words);
  expect((await listed(server, id)).metadata).toEqual({});
});

test("the memory budget follows each change", async () => {
  const own = await serverForTest({ memory_budget: "2g", admission_wait_ms: 0 });
  const [a, b] = [await own.create(), await own.create()];
  await expect(change(a, { memory_limit: "1536m" }, own)).rejects.toMatchObject({ status: 429 });
  await change(b, { memory_limit: "512m" }, own);
  await change(a, { memory_limit: "1536m" }, own);
  await expect(own.create({ memory_limit: "64m" })).rejects.toMatchObject({ status: 429 });
  for (const id of [a, b]) await own.client.containers.delete(id);
  await own.create({ memory_limit: "2g" });
  await expect(own.create({ memory_limit: "64m" })).rejects.toMatchObject({ status: 429 });
});

test("variables cannot change under a command that waits for an operator", async () => {
  const own = await serverForTest({ approval: "operator" });
  const id = await own.create();
  const ending = own.run(id, "ls").catch((error) => error);
  const pending = async () => (await own.client.get("/approvals?status=pending")).data;
  await expect.poll(pending).toHaveLength(1);
  await expect(change(id, { env: { PATH: "/mnt/data" } }, own)).rejects.toMatchObject({ status: 409 });
  await own.client.containers.delete(id);
  expect(await ending).toBeInstanceOf(Error);
});

test("a turn without a network policy keeps the earlier one, with a warning", async () => {
  const first = await turn("true", { network_policy: { type: "allowlist", allowed_domains: ["example.test"] } });
  const second = await turn("true", {}, first);
  expect(second.warnings).toEqual([{ code: "network_policy_kept", message: expect.stringContaining("'disabled'") }]);
  expect((await listed(server, containerOf(first))).network_policy.type).toBe("allowlist");

  const third = await turn("true", { network_policy: { type: "disabled" } }, second);
  expect([first.warnings, third.warnings, (await turn("true", {}, third)).warnings]).toEqual(Array(3).fill(undefined));
});

test("containers are found by their metadata", async () => {
  const odd = 'a"],["user","ada%_\u0000é';
  const [ada, bob] = [
    await create({ metadata: { user: "ada", team: "x" } }),
    await create({ metadata: { user: odd } }),
  ];
  const find = async (metadata) => (await client.containers.list({ metadata })).data.map(({ id }) => id);
  expect(await find({ user: "ada" })).toEqual([ada]);
  expect(await find({ user: "ada", team: "y" })).toEqual([]);
  expect(await find({ user: "ADA" })).toEqual([]);
  expect(await find({ user: odd })).toEqual([bob]);

  expect((await change(bob, { metadata: { user: "ada" } })).metadata).toEqual({ user: "ada" });
  expect(await find({ user: "ada" })).toEqual([bob, ada]);
});

test.for(["metadata=user", "session=a&session=b"])(
  "the malformed filter %s matches nothing, and says so",
  async (filter) => {
    await create();
    const answer = await server.send("GET", `/containers?${filter}`);
    expect([(await answer.json()).data, answer.headers.get("x-shellyard-warning")]).toEqual([
      [],
      expect.stringContaining("malformed_filter"),
    ]);
  },
);

test.for([{ on_idle: "sleep" }, { metadata: { a: 1 } }, { session: "key" }])(
  "%j, which an earlier release ignored, is ignored with a warning",
  async (fields) => {
    expect((await client.containers.create({ name: "n", ...fields })).warnings).toEqual([
      { code: "field_ignored", message: expect.stringContaining(`'${Object.keys(fields)}'`) },
    ]);
  },
);

test("a field that cannot be changed is named", async () => {
  await expect(change(await create(), { image: "other" })).rejects.toMatchObject({
    param: "image",
    message: expect.stringContaining("Unknown parameter: 'image'"),
  });
});
