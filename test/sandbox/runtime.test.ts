import { text } from "node:stream/consumers";
import pino from "pino";
import { expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../src/app/runtimes.js";
import { defaultSpec } from "../../src/containers/config.js";
import { randomHex } from "../../src/protocol/ids.js";
import { SandboxGone } from "../../src/sandbox/runtime.js";
import { Sandbox } from "../../src/sandbox/sandbox.js";
import { loadSettings } from "../../src/settings/load.js";
import { backendSettings } from "../support/backend.js";
import { busyboxImage } from "../support/busybox-image.js";

/** What every runtime must do. */

const settings = loadSettings({ env: {}, flags: backendSettings("runtime") });
const newRuntime = () => createRuntime(settings, randomHex(16), {}, pino({ enabled: false }));

async function start(changes = {}) {
  const [runtime, id] = [await newRuntime(), randomHex(40)];
  const sandbox = new Sandbox(runtime, id);
  onTestFinished(() => {
    sandbox.disconnect();
    return runtime.remove(id);
  });
  await runtime.create(id, { ...defaultSpec(settings), ...changes });
  return { runtime, id, sandbox, run: async (command) => (await sandbox.runOwn(command)).stdout };
}

test("a sandbox is listed by its installation alone, and is gone once it is removed", async () => {
  const { runtime, id, run } = await start();
  expect(await run("id -un; pwd; hostname; stat -c %U . ~")).toBe("oai\n/mnt/data\nsandbox\noai\noai\n");
  expect([await runtime.list(), await (await newRuntime()).list()]).toEqual([[id], []]);
  await runtime.remove(id);
  await runtime.remove(id);
  expect(await runtime.list()).toEqual([]);
  await expect(runtime.connect(id)).rejects.toBeInstanceOf(SandboxGone);
});

test("a program that needs more memory than the limit does not get it", async () => {
  const { sandbox } = await start({ memoryBytes: 128 << 20 });
  const allocate = (megabytes) => sandbox.runOwn(`python3 -c "x = b'x' * (${megabytes} << 20); print('held')"`);
  expect((await allocate(20)).stdout).toBe("held\n");
  // Kubernetes may restart the whole sandbox, and the result is then unknown.
  expect(await allocate(200)).toMatchObject({
    stdout: "",
    stderr: expect.stringMatching(/out of memory|sandbox restarted/),
  });
});

test("a busy loop gets no more than its share of a CPU", async () => {
  const { run } = await start({ cpus: 0.2 });
  const percent = Number(await run("TIMEFORMAT=%P; { time timeout 2 sh -c 'while :; do :; done'; } 2>&1"));
  expect(percent).toBeGreaterThan(0);
  expect(percent).toBeLessThan(30);
});

test("the supervisor knows its limits, and its commands have no privileges and leave no zombies", async () => {
  const { sandbox, run } = await start({ memoryBytes: 128 << 20, cpus: 0.5 });
  expect((await sandbox.status(60_000)).limits).toEqual({ memoryBytes: 128 << 20, cpus: 0.5, processes: 512 });
  expect(await run("awk '/^(CapEff|NoNewPrivs|Seccomp):/ { print $2 }' /proc/self/status")).toBe(
    "0000000000000000\n1\n2\n",
  );
  expect(await run("(sleep 0.1 &); sleep 0.5; ps -eo stat | grep -c Z")).toBe("0\n");
  expect(await run("env | grep -c 'KUBERNETES\\|SHELLYARD_SUPERVISOR'; ls /var/run/secrets")).toBe("0\n");
});

test("a second server's channel reaches the same supervisor, which does not run an id again", async () => {
  const { runtime, id, sandbox } = await start();
  const request = {
    command: "echo ran >> runs; cat runs",
    timeoutMs: 9000,
    maxOutputLength: 99,
    persistent: false,
    sessionEnv: {},
  };
  const options = { onOutput() {}, signal: new AbortController().signal, replyTimeoutMs: 60_000 };
  await sandbox.run("once", request, options);
  const second = new Sandbox(runtime, id);
  onTestFinished(() => second.disconnect());
  expect((await second.run("once", request, options)).stdout).toBe("ran\n");
  expect(await text(await second.readFile("/mnt/data/runs"))).toBe("ran\n");
});

test("a repair ends its processes, keeps its files, and is reported", async () => {
  const { runtime, id, sandbox, run } = await start();
  await run("touch kept ~/kept /tmp/kept; sleep 600 >/dev/null 2>&1 &");
  await runtime.repair(id);
  const { stdout, stderr } = await sandbox.runOwn("ls kept ~/kept /tmp/kept | wc -l; pgrep -c sleep");
  expect([stdout, stderr]).toEqual(["3\n0\n", expect.stringContaining("The sandbox had restarted")]);
});

test("an image with no libc works, with its files and with variables that would break the supervisor", async () => {
  const files = { "mnt/data/given": "by the image\n", "home/oai/.profile": "mine\n" };
  const changes = ["ENV NODE_OPTIONS=--require=/absent", "USER 1234", 'ENTRYPOINT ["false"]', 'CMD ["x"]'];
  const { run } = await start({ image: await busyboxImage({ files, changes }) });
  expect(await run("cat given ~/.profile; echo $NODE_OPTIONS; id -u; id -un; touch new && ls new")).toBe(
    "by the image\nmine\n--require=/absent\n1000\noai\nnew\n",
  );
});
