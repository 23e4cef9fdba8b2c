import { describe, expect, test } from "vitest";
import { exited } from "../support/api.js";
import { onKubernetes } from "../support/backend.js";
import { claimWarm } from "../support/pool.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ pool_size: 1 });
const { client, create, run } = server;

test("rg, patch and make are there, and apply_patch also in a login shell", async () => {
  const id = await create();
  const patch = "*** Begin Patch\n*** Add File: Makefile\n+all:\n+\t@echo made\n*** End Patch";
  expect(
    await run(id, `bash -lc "apply_patch '${patch}'" && make && rg -l made . && patch --version | head -c 9`),
  ).toMatchObject({
    stdout: "Success. Updated the following files:\nA Makefile\nmade\n./Makefile\nGNU patch",
    stderr: "",
  });
});

test("apply_patch changes nothing if one file may not be written", async () => {
  const id = await create();
  const stdin = "*** Begin Patch\n*** Add File: a\n+a\n*** Add File: /etc/b\n+b\n*** End Patch";
  expect(await run(id, "apply_patch; echo $?; ls -A", { stdin })).toMatchObject({
    stdout: "1\n",
    stderr: expect.stringMatching(/^apply_patch: EACCES.*Nothing was changed/),
  });
});

describe("shared memory", () => {
  const fill = (size) => `head -c ${size} /dev/zero > /dev/shm/a && du -m /dev/shm/a`;

  test("follows the memory limit, also in a sandbox from the pool", async () => {
    // A pod cannot be resized, so there a container of another size never comes from the pool.
    const id = await (onKubernetes ? create({ memory_limit: "4g" }) : claimWarm(server, { memory_limit: "4g" }));
    expect((await run(id, fill("1100M"))).stdout).toBe("1100\t/dev/shm/a\n");
    await client.containers.delete(id);
  });

  test.skipIf(onKubernetes)("is named when it has left a program no room", async () => {
    const { stderr } = await run(
      await create({ memory_limit: "256m" }),
      `${fill("150M")}; python3 -c 'bytearray(150 << 20)'`,
    );
    expect(stderr).toMatch(/out of memory.*Files in \/dev\/shm hold most/);
  });

  test("cannot pass the limit, and the container is of use afterwards", async () => {
    const id = await create({ memory_limit: "256m" });
    await run(id, "echo kept > a");
    expect((await run(id, fill("300M"))).outcome).not.toEqual(exited(0));
    // The supervisor itself can be killed for memory, which costs one command its result.
    await expect.poll(async () => (await run(id, "rm -f /dev/shm/a; cat a")).stdout).toBe("kept\n");
  });
});

test.for(["stateless", "persistent"])("thread pools follow the CPU limit in a %s shell", async (shell_mode) => {
  const count = "nproc; python3 -c 'import multiprocessing as m; print(len(m.Pool()._pool))'; echo $GOMAXPROCS";
  const id = await create({ cpus: 0.5, shell_mode });
  expect((await run(id, count)).stdout).toBe("1\n1\n1\n");
  await client.post(`/containers/${id}`, { body: { cpus: 1.5, env: { GOMAXPROCS: "7" } } });
  expect((await run(id, count)).stdout).toBe("2\n2\n7\n");
});

test("git commits with a default identity, which any of its own overrides", async () => {
  const id = await create();
  const commit = "git commit -q --allow-empty -m m && git log -1 --format='%an %ae'";
  const { stdout } = await run(id, `git init -q -b main && ${commit}; git config --global user.name Ada; ${commit}`);
  expect(stdout).toBe("Shellyard sandbox@shellyard.invalid\nAda sandbox@shellyard.invalid\n");
});

describe("a result says why", () => {
  test("a command timed out", async () => {
    expect(await run(await create(), "printf half >&2; sleep 9", { timeout_ms: 500 })).toMatchObject({
      stderr: "half\n[shellyard] The command was killed at its time limit of 500 ms (timeout_ms).\n",
      outcome: { type: "timeout" },
    });
  });

  // On Kubernetes the kernel can kill the whole container instead.
  test.skipIf(onKubernetes)("a background job was killed for memory, once", async () => {
    const id = await create({ memory_limit: "128m" });
    await run(id, "(sleep 0.5; python3 -c 'bytearray(300 << 20)'; touch ended) >/dev/null 2>&1 &");
    await expect.poll(async () => (await client.containers.files.list(id)).data).toHaveLength(1);
    expect((await run(id, "true")).stderr).toMatch(/background process was killed.*128 MiB, set by memory_limit/);
    expect((await run(id, "true")).stderr).toBe("");
  });

  test("a module is missing, if another image has it", async () => {
    const id = await create();
    expect((await run(id, "python3 -c 'import docx'")).stderr).toMatch(
      /\[shellyard\] The image shellyard\/data has docx/,
    );
    expect((await run(id, "python3 -c 'import docx' 2>log; cat log")).stderr).toBe("");
    expect((await run(id, "python3 -c 'import other'")).stderr).not.toContain("[shellyard]");
  });
});
