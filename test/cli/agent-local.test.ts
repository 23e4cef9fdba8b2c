import { spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../src/settings/load.js";
import { folderWith } from "../support/folder.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForTest } from "../support/server.js";
import { agentSetUp, CTRL_C, LITERAL } from "./support.js";

const UNASKED = ["--local", "--acknowledge-unsafe"];
const SLEEP = "sh -c 'echo $$ > pid; echo started; exec sleep 100'";
const pidIn = (folder, name) => Number(readFileSync(join(folder, name), "utf8"));

function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("works in place with no engine, keeps the keys from commands, and tells the model where it is", async () => {
  const agent = await agentSetUp();
  const cwd = realpathSync(folderWith());
  const env = {
    DOCKER_HOST: `unix://${cwd}/none.sock`,
    SHELLYARD_API_KEY: "own-key",
    SHELLYARD_UPSTREAM_KEY: "model-key",
    COPY: "model-key",
    SHELLYARD_DEFAULT_DOMAINS: "example.test",
    PLAIN: "passed",
  };
  agent.upstream.script(shellStep("env > seen"), { text: "Done." });
  expect((await agent.run([...agent.scripted, ...UNASKED, "look"], { cwd, env })).code).toBe(0);

  const seen = readFileSync(join(cwd, "seen"), "utf8");
  expect(seen).toContain("PLAIN=passed");
  expect(seen).not.toMatch(/own-key|model-key|SHELLYARD_SUPERVISOR|node-proxy/);
  expect(agent.lastPrompt()).toContain(`starts in ${cwd}`);
  expect(agent.lastPrompt()).toContain("user's own machine");
  expect(agent.lastPrompt()).not.toMatch(/\/mnt\/data|container|no network/);

  agent.upstream.script({ text: "Again." });
  expect((await agent.run(["--resume", "more"])).stderr).toContain("Add --local");
  expect((await agent.run(["--resume", "--local", "more"])).stdout).toBe("Again.\n");
});

test("asks even for what the policy allows, and never offers what it denies", async () => {
  const cwd = folderWith({ "shellyard.yaml": "policy: {allow: [touch], otherwise: deny}" });
  const terminal = (await agentSetUp()).open([...LITERAL, "--local", "touch refused"], { cwd });
  await terminal.answer("on this machine? [y/n]", "n");
  await terminal.answer("you>", "mkdir denied");
  await terminal.sees("policy allows only");
  await terminal.answer("you>", "touch approved");
  await terminal.answer("on this machine? [y/n]", "y");
  await terminal.sees("you>");
  expect(readdirSync(cwd).sort()).toEqual(["approved", "shellyard.yaml"]);
});

test.runIf(process.platform === "linux")(
  "Ctrl-C kills the command alone, and not a bystander that holds its output",
  async () => {
    const cwd = folderWith();
    const terminal = (await agentSetUp()).open([...LITERAL, ...UNASKED, SLEEP], { cwd });
    await terminal.sees("| started");
    const script = `exec 3>/proc/${pidIn(cwd, "pid")}/fd/1; echo joined >&3; exec sleep 100`;
    const bystander = spawn("sh", ["-c", script], { stdio: "ignore" });
    onTestFinished(() => void bystander.kill());
    await terminal.sees("| joined");
    terminal.press(CTRL_C);
    await terminal.sees("Stopped.");
    expect([isAlive(pidIn(cwd, "pid")), isAlive(bystander.pid)]).toEqual([false, true]);
  },
);

test("a command does not outlive an agent that is killed", async () => {
  const cwd = folderWith();
  const agent = (await agentSetUp()).start([...LITERAL, ...UNASKED, SLEEP], { cwd });
  await agent.sees("| started");
  agent.child.kill("SIGKILL");
  await expect.poll(() => isAlive(pidIn(cwd, "pid"))).toBe(false);
});

test("no setting or option makes a server run commands on its host", async () => {
  expect(() => loadSettings({ env: { SHELLYARD_RUNTIME: "local" } })).toThrow("SHELLYARD_RUNTIME");
  const workDir = folderWith();
  const server = await serverForTest({}, { host: { workDir, env: process.env } });
  expect((await server.run(await server.create(), "touch here; pwd")).stdout).toBe("/mnt/data\n");
  expect(existsSync(join(workDir, "here"))).toBe(false);
});
