import { expect, test } from "vitest";
import { API_KEY, collect, eventsOf, exited } from "../support/api.js";
import { asRoot, SUPERVISOR_PID, sandboxOf } from "../support/engine.js";
import { engineProxy } from "../support/engine-proxy.js";
import { installation } from "../support/installation.js";
import { serverForFile, serverForTest } from "../support/server.js";

const { create, run, send, client, dataDir } = await serverForFile({ sweep_interval_ms: 600_000 });
const UNKNOWN = { stderr: expect.stringMatching(/^\[shellyard\] The result is unknown/), outcome: exited(-1) };

async function serverBehindProxy() {
  const proxy = await engineProxy();
  const { start, dataDir } = installation();
  return { proxy, dataDir, server: await start([], { SHELLYARD_API_KEY: API_KEY, DOCKER_HOST: proxy.host }) };
}

/** Starts a streamed command, and resolves once it has printed. */
async function started(sendTo, id, command) {
  const events = eventsOf(await sendTo("POST", `/containers/${id}/exec`, { commands: [command], stream: true }));
  const first = (await events.next()).value;
  return async () => [first, ...(await collect(events))];
}

test("a lost channel is reopened, and the command's output is neither lost nor repeated", async () => {
  const { proxy, server } = await serverBehindProxy();
  const id = await server.create();
  const finish = await started(
    server.send,
    id,
    "echo ran >> log; echo é; until [ -e go ]; do sleep 0.05; done; cat log",
  );
  proxy.cut();
  await server.run(id, "touch go");
  const events = await finish();
  expect(events.map(({ delta }) => delta?.stdout ?? "").join("")).toBe("é\nran\n");
  expect(events.at(-1).output).toMatchObject([{ stdout: "é\nran\n", stderr: "", outcome: exited(0) }]);
});

test("an engine that goes away and comes back with its containers stopped loses no files", async () => {
  const { proxy, server, dataDir } = await serverBehindProxy();
  const id = await server.create();
  const finish = await started(server.send, id, "echo ran >> log; echo a; sleep 500");
  proxy.down();
  await sandboxOf(dataDir, id).kill();
  await expect(server.create()).rejects.toMatchObject({ status: 503, message: expect.stringContaining("DOCKER_HOST") });
  await proxy.up();

  expect((await finish()).at(-1).output).toMatchObject([{ stdout: "a\n", ...UNKNOWN }]);
  expect((await server.run(id, "cat log")).stdout).toBe("ran\n");
});

test.for(["KILL", "STOP"])(
  "after SIG%s to the supervisor, the command is unknown and the shell's state returns",
  async (signal) => {
    const id = await create({ shell_mode: "persistent" });
    await run(id, "cd /tmp; export A=1");
    const finish = await started(send, id, "echo ran >> log; echo a; sleep 500");
    await asRoot(sandboxOf(dataDir, id), `kill -${signal} ${SUPERVISOR_PID}`);

    expect((await finish()).at(-1).output).toMatchObject([{ stdout: "a\n", ...UNKNOWN }]);
    expect(await run(id, "echo $PWD $A; cat log")).toMatchObject({
      stdout: "/tmp 1\nran\n",
      stderr: expect.stringContaining("previous shell ended"),
    });
  },
);

test("a restart between commands is told once", async () => {
  const id = await create();
  await run(id, "true");
  await sandboxOf(dataDir, id).kill();
  expect((await run(id, "true")).stderr).toContain("sandbox had restarted");
  expect((await run(id, "true")).stderr).toBe("");
});

test.for([true, false])("garbage on stdout is survived, with direct_socket %s", async (direct_socket) => {
  const { create, run, dataDir } = await serverForTest({ direct_socket });
  const id = await create();
  expect(await asRoot(sandboxOf(dataDir, id), "yes garbage | head -c 9999 > /proc/1/fd/1; echo $?")).toBe("0");
  expect((await run(id, "echo fine")).stdout).toBe("fine\n");
});

test("a container removed behind our back gives a clear error, and is listed as expired", async () => {
  const id = await create();
  const finish = await started(send, id, "echo a; sleep 500");
  await sandboxOf(dataDir, id).remove({ force: true });

  const message = expect.stringMatching(/Container is expired\..*removed from the engine/);
  expect((await finish()).at(-1)).toMatchObject({ type: "error", error: { message } });
  await expect(run(id, "true")).rejects.toMatchObject({ status: 400, message });
  expect((await client.containers.retrieve(id)).status).toBe("expired");
});
