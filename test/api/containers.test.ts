import { describe, expect, test } from "vitest";
import { collect, eventsOf, exited } from "../support/api.js";
import { asRoot, sandboxOf } from "../support/engine.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ pool_size: 1 });
const { client, create, run, exec, send } = server;

describe("containers", () => {
  test("are created, retrieved, listed in pages and deleted", async () => {
    const first = await client.containers.create({ name: "paged" });
    expect(first).toMatchObject({
      id: expect.stringMatching(/^cntr_[0-9a-f]{48}$/),
      object: "container",
      status: "running",
      memory_limit: "1g",
      expires_after: { anchor: "last_active_at", minutes: 20 },
      network_policy: { type: "disabled" },
    });
    const second = await create({ name: "paged" });
    expect((await client.containers.retrieve(first.id)).name).toBe("paged");

    const ids = async (query) =>
      (await collect(client.containers.list({ name: "paged", limit: 1, ...query }))).map(({ id }) => id);
    expect(await ids({})).toEqual([second, first.id]);
    expect(await ids({ order: "asc" })).toEqual([first.id, second]);

    expect(await (await send("DELETE", `/containers/${second}`)).json()).toEqual({
      id: second,
      object: "container.deleted",
      deleted: true,
    });
    expect(await ids({ after: second })).toEqual([first.id]);
    await expect(run(second, "true")).rejects.toMatchObject({
      status: 404,
      error: { message: expect.stringContaining(`Container with id '${second}' not found. It was deleted at 2`) },
    });
  });

  test("an empty list has null cursors", async () => {
    expect(await (await send("GET", "/containers?name=none")).json()).toEqual({
      object: "list",
      data: [],
      first_id: null,
      last_id: null,
      has_more: false,
    });
  });

  test("do not share files or variables", async () => {
    const [a, b] = [await create({ env: { WHO: "a'$b" } }), await create()];
    expect((await run(a, 'echo "$WHO" | tee f /tmp/f')).stdout).toBe("a'$b\n");
    expect((await run(b, 'echo "[$WHO]"; ls /mnt/data /tmp/f')).stdout).toBe("[]\n/mnt/data:\n");
  });

  test.for([
    [{ name: undefined }, "name", /Missing required parameter/],
    [{ memory_limit: "lots" }, "memory_limit", /512m or 4g/],
    [{ memory_limit: "1m" }, "memory_limit", /at least 64m/],
    [{ memory_limit: "900t" }, "memory_limit", /that the engine has/],
    [{ cpus: 9999 }, "cpus", /that the engine has/],
    [{ image: "other" }, "image", /allowed_images/],
    [{ expires_after: { minutes: 10_081 } }, "expires_after.minutes", /max_idle_minutes/],
    [{ env: { "A B": "x" } }, "env.A B", /starts with a letter/],
  ])("refuse %j by name", async ([options, param, message]) => {
    await expect(create(options)).rejects.toMatchObject({
      status: 400,
      param,
      message: expect.stringMatching(message),
    });
  });
});

describe("the base image", () => {
  test("has the promised tools, a writable home and UTF-8", async () => {
    const { stdout, stderr } = await run(
      await create(),
      `set -e; . /etc/os-release; echo $VERSION_ID $(id -un) $PWD $HOME; touch ~/a a; x=é; echo \${#x}
       git init -q repo; curl --version >/dev/null; echo '{"a":1}' | jq .a; node -p 1+1
       python -m venv --without-pip v; v/bin/python -c 'import ensurepip; print(3)'; pip --version >/dev/null`,
    );
    expect({ stdout, stderr }).toEqual({ stdout: "12 oai /mnt/data /home/oai\n1\n1\n2\n3\n", stderr: "" });
  });

  test("gives commands no network, no capabilities and no way to gain any", async () => {
    const id = await create();
    expect(await run(id, "cat /sys/class/net/*/operstate | grep -cx up; tail -n +2 /proc/net/route")).toMatchObject({
      stdout: "0\n",
      stderr: "",
      outcome: exited(0),
    });
    expect((await run(id, "grep -E '^(CapPrm|CapEff|NoNewPrivs)' /proc/self/status | cut -f2")).stdout).toBe(
      "0000000000000000\n0000000000000000\n1\n",
    );
    const attempts = await exec(id, {
      commands: [
        "touch /etc/x",
        "touch /.shellyard/tools/x",
        "cat /proc/$PPID/environ",
        "cat /.shellyard/state/journal",
        "echo x >/proc/$PPID/fd/1",
      ],
    });
    for (const { stderr } of attempts) expect(stderr).toMatch(/Permission denied|Read-only/);
  });
});

describe.for(["stateless", "persistent"])("exec in a %s container", async (shell_mode) => {
  test("runs commands in order, and a failure does not stop the next", async () => {
    expect(await exec(await create({ shell_mode }), { commands: ["echo a >f; echo e >&2; false", "cat f"] })).toEqual([
      { stdout: "", stderr: "e\n", outcome: exited(1), duration_ms: expect.any(Number) },
      { stdout: "a\n", stderr: "", outcome: exited(0), duration_ms: expect.any(Number) },
    ]);
  });

  test("takes cwd, stdin, and variables for that call alone", async () => {
    const id = await create({ shell_mode });
    const options = { cwd: "/tmp", env: { A: "$(x) 'y'" }, stdin: "é\0in" };
    expect((await run(id, "pwd; printenv A; cat", options)).stdout).toBe("/tmp\n$(x) 'y'\né\0in");
    expect((await run(id, 'echo "[$A]"; cat')).stdout).toBe("[]\n");
    expect(await run(id, "echo ran", { cwd: "/none" })).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining("/none: No such file"),
      outcome: exited(1),
    });
  });

  test("streams output while the command runs, in deltas that add up to the result", async () => {
    const id = await create({ shell_mode });
    const command = "echo first; until [ -e /tmp/go ]; do sleep 0.05; done; seq 9000; echo e >&2";
    const text = { stdout: "", stderr: "" };
    let last;
    for await (const event of eventsOf(
      await send("POST", `/containers/${id}/exec`, { commands: [command], max_output_length: 500, stream: true }),
    )) {
      last = event;
      for (const [stream, delta] of Object.entries(event.delta ?? {})) text[stream] += delta;
      if (event.delta?.stdout === "first\n") await asRoot(sandboxOf(server.dataDir, id), "touch /tmp/go");
    }
    expect(last).toMatchObject({ type: "exec.completed", output: [{ ...text, outcome: exited(0) }] });
    expect(text.stdout).toMatch(/^first\n1\n[\s\S]*characters omitted[\s\S]*9000\n$/);
  });
});

describe("concurrent calls", () => {
  test("run side by side when stateless", async () => {
    const id = await create();
    const meet = (mine, other) => run(id, `touch ${mine}; until [ -e ${other} ]; do sleep 0.02; done; echo ${mine}`);
    expect((await Promise.all([meet("a", "b"), meet("b", "a")])).map(({ stdout }) => stdout)).toEqual(["a\n", "b\n"]);
  });

  test("each get their own output", async () => {
    const id = await create();
    const numbers = Array.from({ length: 60 }, (_, n) => n);
    const results = await Promise.all(numbers.map((n) => run(id, `echo ${n}; echo ${n} >&2; exit ${n}`)));
    expect(results).toMatchObject(numbers.map((n) => ({ stdout: `${n}\n`, stderr: `${n}\n`, outcome: exited(n) })));
  });

  test("queue, each call whole, when persistent", async () => {
    const id = await create({ shell_mode: "persistent" });
    const call = (name) => exec(id, { commands: [`LOG+=${name}; sleep 0.1`, `LOG+=${name}`] });
    await Promise.all(["a", "b", "c"].map(call));
    expect((await run(id, "echo $LOG")).stdout).toMatch(/^(aa|bb|cc){3}\n$/);
  });
});
