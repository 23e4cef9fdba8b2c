import { execFileSync } from "node:child_process";
import { Shellyard } from "shellyard";
import { expect, onTestFinished, test, vi } from "vitest";
import { runProgram } from "../support/run-program.js";
import { nodeService, yardForFile } from "./support.js";

const { yard } = await yardForFile();
const SITE = nodeService('require("http").createServer((_, response) => response.end("served")).listen(8000)', {
  ports: [8000],
});

test("a forwarded port carries requests while this thread is blocked", async () => {
  await using box = await yard.create(SITE);
  const { host, port } = await box.forward(8000);
  const fetching = `fetch("http://${host}:${port}").then((response) => response.text()).then(console.log)`;
  expect(String(execFileSync(process.execPath, ["-e", fetching], { timeout: 30_000 }))).toBe("served\n");
});

test("a fake clock expires nothing, and holds up no wait", async () => {
  await using sweeping = await Shellyard.embedded({ settings: { sweep_interval_ms: 50 } });
  const box = await sweeping.create();
  vi.useFakeTimers({ now: Date.now() + 400 * 86_400_000 });
  onTestFinished(() => vi.useRealTimers());
  await expect(box.waitFor({ port: 9, timeoutMs: 500 })).rejects.toMatchObject({ code: "not_ready" });
  expect(await box.exec("true")).toMatchObject({ exitCode: 0 });
});

test("another process reaches a box by its handle, from CommonJS, and leaves it running", async () => {
  await using box = await yard.create(SITE);
  const worker = `require("shellyard").Shellyard.attach(process.env.BOX).then(async (box) => {
    const { port } = await box.forward(box.ports[0]);
    await box.writeFile("seen", await (await fetch("http://127.0.0.1:" + port)).text());
    await box.close();
  })`;
  expect(await runProgram(process.execPath, ["-e", worker], { env: { BOX: box.handle } })).toMatchObject({
    code: 0,
    stderr: "",
  });
  expect(String(await box.readFile("seen"))).toBe("served");
  await expect(Shellyard.attach(undefined)).rejects.toThrow("no box's handle");
});

test("embedded works as a callback, which is given more arguments", async () => {
  await using called = await [{}].map(Shellyard.embedded)[0];
  expect((await (await called.create()).exec("echo hi")).stdout).toBe("hi\n");
});
