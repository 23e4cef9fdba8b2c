import { describe, expect, test } from "vitest";
import { AUTO_SHELL, collect, eventsOf, exited } from "../support/api.js";
import { SLOWDOWN } from "../support/backend.js";
import { asRoot, SUPERVISOR_PID, sandboxOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { park } from "../support/parking.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { peakMemoryMb } from "../support/server-process.js";

const { create, run, send, client, upstream } = await serverForFile({ max_disk: "64m" });
const DISK_NOTE = /\[shellyard\].*disk limit of 64 MiB/;

test("many small processes that run out of memory do not take the supervisor with them", async () => {
  const id = await create({ memory_limit: "128m" });
  const { stderr, outcome } = await run(
    id,
    "for i in $(seq 30); do (x=$(head -c 5M /dev/zero | tr '\\0' x); sleep 3) & done; wait",
  );
  expect(stderr).toMatch(/\[shellyard\].*out of memory \(128 MiB/);
  expect(outcome).not.toEqual(exited(-1));
});

test("input and output that a small container could not hold are refused", async () => {
  const id = await create({ memory_limit: "128m" });
  await expect(run(id, "true", { max_output_length: 10_485_760 })).rejects.toThrow("memory_limit");
  await expect(run(id, "cat", { stdin: "x".repeat(9 << 20) })).rejects.toThrow("memory_limit");
  const max = { max_output_length: 4 << 20, stdin: "x".repeat(8 << 20) };
  expect((await run(id, "cat; head -c 30M /dev/urandom", max)).outcome).toEqual(exited(0));
});

// On a slow engine, the containers that these leave full would hold up all the others.
describe.skipIf(SLOWDOWN > 1)("the disk limit", () => {
  test.for([
    ["a file that never ends", "cat /dev/zero > big"],
    ["a locked folder", "mkdir /tmp/d; cd /tmp/d; chmod 300 .; cat /dev/zero > big"],
    ["a very long path", "for i in $(seq 20); do d=$(printf %0250d $i); mkdir $d; cd $d; done; cat /dev/zero > big"],
    ["a deleted file", "exec 3> big; rm big; cat /dev/zero >&3"],
  ])("stops %s", async ([, command], { onTestFinished }) => {
    const id = await create();
    onTestFinished(() => client.containers.delete(id));
    expect(await run(id, command, { timeout_ms: 20_000 })).toMatchObject({
      stderr: expect.stringMatching(DISK_NOTE),
      outcome: exited(137),
    });
  });

  test("notices a quick command, lets the sandbox clean up, and then allows writing again", async () => {
    const id = await create();
    expect((await run(id, "fallocate -l 200M big")).stderr).toMatch(DISK_NOTE);
    expect(await run(id, "rm big")).toMatchObject({ stderr: "", outcome: exited(0) });
    expect(await run(id, "fallocate -l 40M a; ln a b; truncate -s 9G sparse")).toMatchObject({
      stderr: "",
      outcome: exited(0),
    });
    expect((await run(id, "fallocate -l 80M c")).stderr).toMatch(DISK_NOTE);
  });

  test("does not rise with each try, and gives up on a container that forces it", async () => {
    const id = await create();
    await run(id, "fallocate -l 70M first");
    expect((await run(id, "head -c 50M /dev/zero > second; du -m second")).stdout).toBe("1\tsecond\n");
    for (const name of ["a", "b", "c"]) await run(id, `ulimit -f unlimited; fallocate -l 20M ${name}`);
    expect(await run(id, "true")).toMatchObject({
      stderr: expect.stringMatching(/not run.*max_disk/),
      outcome: exited(-1),
    });
  });

  test("counts what was written before the container was parked", async () => {
    const id = await create({ shell_mode: "persistent" });
    await run(id, "fallocate -l 40M a");
    await park({ client }, id);
    expect((await run(id, "fallocate -l 40M b")).stderr).toMatch(DISK_NOTE);
    await park({ client }, id);
    expect((await run(id, "head -c 50M /dev/zero > c; du -m c")).stdout).toBe("1\tc\n");
    await run(id, "rm a b c");
    expect((await run(id, "ulimit -f")).stdout).toBe("unlimited\n");
  });

  test("stops a background job, and tells the next command", async () => {
    const id = await create();
    await run(id, "(sleep 1; fallocate -l 200M big; sleep 500) &");
    await expect.poll(async () => (await run(id, "true")).stderr, { interval: 1000 }).toMatch(DISK_NOTE);
    expect((await run(id, "pgrep -cx sleep")).stdout).toBe("0\n");
  });
});

test("memory stays flat while a command prints 256 MB to a client that is not reading", async () => {
  const { start, dataDir } = installation();
  const server = await start();
  const id = await server.create();
  await server.run(id, "true");
  const before = server.peakMemoryMb();

  const unread = await server.send("POST", `/containers/${id}/exec`, {
    commands: ["yes | head -c 256M; touch done"],
    stream: true,
  });
  await expect.poll(async () => (await server.run(id, "ls")).stdout, { timeout: 80_000, interval: 500 }).toBe("done\n");
  const [{ stdout }] = (await collect(eventsOf(unread))).at(-1).output;

  expect(stdout).toContain(`${2 ** 28 - 65_536} characters omitted`);
  expect(server.peakMemoryMb() - before).toBeLessThan(40);
  expect(peakMemoryMb(await asRoot(sandboxOf(dataDir, id), `cat /proc/${SUPERVISOR_PID}/status`))).toBeLessThan(100);
});

test("a sandbox at all its limits does not fail its neighbour's calls", async () => {
  const [noisy, quiet] = [await create({ memory_limit: "256m" }), await create()];
  let raging = true;
  const rage = run(
    noisy,
    "yes & yes >&2 & (while :; do tail /dev/zero; done) & f() { f | f & }; f; while :; do :; done",
    { timeout_ms: 5000 },
  );
  rage.finally(() => {
    raging = false;
  });
  for (let n = 0; raging; n++)
    expect(await run(quiet, `/bin/echo ${n}`)).toMatchObject({ stdout: `${n}\n`, stderr: "", outcome: exited(0) });
  expect((await rage).stderr).toMatch(/\[shellyard\].*(memory|processes)/);
  expect((await run(noisy, "echo back")).stdout).toBe("back\n");
});

describe("cancellation", () => {
  const TREE = "(setsid sleep 601 &); sleep 602";
  const sleepers = (id) => expect.poll(async () => (await run(id, "pgrep -cx sleep")).stdout);
  const reference = (container_id) => [{ type: "shell", environment: { type: "container_reference", container_id } }];

  test.for([false, true])(
    "a dropped exec ends its process tree and starts no more commands (stream: %s)",
    async (stream) => {
      const id = await create();
      const drop = new AbortController();
      send(
        "POST",
        `/containers/${id}/exec`,
        { commands: [TREE, "touch never"], stream },
        { signal: drop.signal },
      ).catch(() => {});
      await sleepers(id).toBe("2\n");
      drop.abort();
      await sleepers(id).toBe("0\n");
      expect((await run(id, "ls")).stdout).toBe("");
    },
  );

  test("a dropped response ends its command, and is stored as cancelled", async () => {
    const id = await create();
    upstream.script(shellStep(TREE));
    const events = eventsOf(
      await send("POST", "/responses", { model: "m", input: "go", tools: reference(id), stream: true }),
    );
    const { response } = (await events.next()).value;
    await sleepers(id).toBe("2\n");
    await events.return();
    await sleepers(id).toBe("0\n");
    await expect.poll(() => client.responses.retrieve(response.id)).toMatchObject({ status: "cancelled" });
  });

  test("a dropped response ends the upstream call", async () => {
    upstream.script({ hang: true });
    const drop = new AbortController();
    send("POST", "/responses", { model: "m", input: "go", tools: [AUTO_SHELL] }, { signal: drop.signal }).catch(
      () => {},
    );
    await expect.poll(() => upstream.requests).toHaveLength(1);
    drop.abort();
    await expect.poll(() => upstream.requests[0].aborted).toBe(true);
  });

  test("deleting a container ends its command and the upstream call", async () => {
    const id = await create();
    upstream.script({ hang: true });
    const calls = Promise.allSettled([
      run(id, TREE),
      client.responses.create({ model: "m", input: "go", tools: reference(id) }),
    ]);
    await sleepers(id).toBe("2\n");
    await expect.poll(() => upstream.requests).toHaveLength(1);
    await client.containers.delete(id);
    expect(await calls).toMatchObject([{ reason: { status: 404 } }, { reason: { status: 404 } }]);
    await expect.poll(() => upstream.requests[0].aborted).toBe(true);
  });

  test("a dropped call that is queued in a persistent shell never runs", async () => {
    const id = await create({ shell_mode: "persistent" });
    const ahead = await send("POST", `/containers/${id}/exec`, { commands: ["sleep 1"], stream: true });
    await send(
      "POST",
      `/containers/${id}/exec`,
      { commands: ["touch never"] },
      { signal: AbortSignal.timeout(200) },
    ).catch(() => {});
    await ahead.text();
    expect(await run(id, "ls")).toMatchObject({ stdout: "", stderr: "" });
  });
});

describe("admission", () => {
  test.for([
    [{ max_containers: 1 }, "max_containers"],
    [{ memory_budget: "1.5g" }, "memory_budget"],
  ])("beyond %j a create gets a 429 that says when to retry", async ([settings, name]) => {
    const small = await serverForTest({ ...settings, admission_wait_ms: 100 });
    const results = await Promise.allSettled([small.create(), small.create(), small.create()]);
    const refusals = results.flatMap(({ reason }) => reason ?? []);
    expect(refusals).toMatchObject(Array(2).fill({ status: 429, message: expect.stringContaining(name) }));
    expect(refusals[0].headers.get("retry-after")).toBe("2");
  });

  test("a waiting create gets the room that a delete frees", async () => {
    const small = await serverForTest({ max_containers: 1, admission_wait_ms: 60_000 });
    const first = await small.create();
    const waiting = small.create();
    await small.run(first, "true");
    await small.client.containers.delete(first);
    expect((await small.run(await waiting, "echo in")).stdout).toBe("in\n");
  });
});
