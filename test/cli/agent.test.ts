import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { withUpstream } from "../../src/cli/agent/upstream.js";
import { loadSettings } from "../../src/settings/load.js";
import { agentDataDirs } from "../../src/turn-log/files.js";
import { docker, sandboxesOf } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForTest } from "../support/server.js";
import { agentSetUp, CTRL_C, CTRL_D, LITERAL } from "./support.js";

test("asks before each command, tells the model of a refusal, and keeps one shell over the turns", async () => {
  const agent = await agentSetUp();
  agent.upstream.script(
    shellStep("cd /tmp; WORD=kept"),
    shellStep("touch refused"),
    { text: "First answer." },
    shellStep('echo "$WORD in $PWD"; ls'),
    { text: "Second answer." },
  );
  const terminal = agent.open([...agent.scripted, "begin"]);
  await terminal.answer("[y/n]", "maybe");
  await terminal.sees("Type y, or n");
  await terminal.answer("[y/n]", "y");
  await terminal.sees("$ touch refused");
  await terminal.answer("[y/n]", "n, leave it alone");
  await terminal.sees("First answer.");
  await terminal.answer("you>", "go on");
  await terminal.answer("[y/n]", "yes");
  await terminal.sees("| kept in /tmp");
  await terminal.sees("you>");
  terminal.press(CTRL_D);

  expect(await terminal.exited).toBe(0);
  expect(terminal.text()).not.toContain("| refused");
  expect(terminal.text()).toContain("Warning: The context window of 'scripted' is unknown");
  expect(agent.lastPrompt()).toMatch(/begin.*Reason: leave it alone.*First answer.*go on/);
});

test("Ctrl-C stops the command and not the session, and twice at the prompt leaves", async () => {
  const terminal = (await agentSetUp()).open([...LITERAL, "--yes", "cd /tmp"]);
  await terminal.answer("you>", "echo started; sleep 600");
  await terminal.sees("| started");
  terminal.press(CTRL_C);
  await terminal.sees("Stopped.");
  await terminal.answer("you>", 'echo "$(pgrep -c sleep) left in $PWD"');
  await terminal.sees("| 0 left in /tmp");
  await terminal.sees("you>");
  terminal.press(CTRL_C);
  await terminal.sees("Ctrl-C again");
  await terminal.sees("you>");
  terminal.press(CTRL_C);
  expect(await terminal.exited).toBe(0);
});

test("the question hides nothing of a command, and what was typed ahead does not answer it", async () => {
  const agent = await agentSetUp();
  agent.upstream.respondWith(() => {
    terminal.press("y\r");
    return { ...shellStep("touch hidden #\r\x1b[2Kls\u202e\u200b\nid"), delayMs: 500 };
  });
  const terminal = agent.open([...agent.scripted, "begin"]);
  await terminal.sees("$ touch hidden #^M^[[2Kls<U+202E><U+200B>\n> id");
  await terminal.sees("[y/n]");
  terminal.press(CTRL_C);
  await terminal.sees("you>");

  const [{ session, commands }] = JSON.parse((await agent.log("--json")).stdout);
  expect(commands).toBe(0);
  expect((await agent.log(session)).stdout).toContain("[cancelled]");
});

test("with no terminal, the task can come from stdin and the answer alone goes to stdout", async () => {
  const agent = await agentSetUp();
  agent.upstream.script(shellStep("printf 'a\\033]0;title\\a'; exit 3"), { text: "It failed." });
  // The upstream has one model, so none need be named.
  const { code, stdout, stderr } = await agent.run(["--upstream", agent.upstream.url, "--yes"], { input: "try it" });
  expect({ code, stdout }).toEqual({ code: 0, stdout: "It failed.\n" });
  expect(stderr).toContain("  | a^[]0;title^G\n  [exit code 3]");
  expect(agent.lastPrompt()).toContain("try it");
});

test("with no terminal and no --yes, nothing runs", async () => {
  const agent = await agentSetUp();
  const { code, stderr } = await agent.run([...LITERAL, "echo $((6 * 7))"], { input: "y\n" });
  expect(code).toBe(1);
  expect(stderr).toContain("--yes runs commands unasked");
  expect(stderr).not.toContain("| 42");
});

test("the operator's policy holds under --yes", async () => {
  const agent = await agentSetUp();
  const cwd = folderWith({ "shellyard.yaml": "policy: {deny: [forbidden]}" });
  const { stdout, stderr } = await agent.run([...LITERAL, "--yes", "echo forbidden"], { cwd });
  expect(stdout).toContain("policy denies");
  expect(stderr).not.toContain("| forbidden");
});

test("--resume finds the history and the container, and replaces one that has gone", async () => {
  const agent = await agentSetUp();
  agent.upstream.script(shellStep("echo note > file; WORD=kept"), { text: "Written." });
  await agent.run([...agent.scripted, "--yes", "write"]);
  agent.upstream.script(shellStep("cat file; echo $WORD"), { text: "Read." });
  expect((await agent.run(["--yes", "--resume", "read it"])).stderr).toContain("| note\n  | kept");
  expect(agent.lastPrompt()).toMatch(/write.*Written.*read it/);

  // A sandbox stops by itself when it expires, and no process is left to remove it.
  const [dir] = agentDataDirs(agent.dataDir);
  await docker.getContainer((await sandboxesOf(dir))[0].Id).stop();
  await expect.poll(() => sandboxesOf(dir)).toEqual([]);

  agent.upstream.script(shellStep("cat file"), { text: "Gone." });
  const { stderr } = await agent.run(["--yes", "--resume", dir.slice(-8), "again"]);
  expect(stderr).toMatch(/earlier container is gone.*No such file/s);
  expect(agent.lastPrompt()).toMatch(/Written.*earlier container is gone.*again/);
  expect(JSON.parse((await agent.log("--json")).stdout)).toMatchObject([{ commands: 3, opening: "write" }]);
});

test("works beside a server and another agent on the same data folder", async () => {
  const server = await serverForTest();
  const agent = await agentSetUp(server.dataDir);
  const container = await server.create();
  const first = agent.open([...LITERAL, "--yes", "echo one"]);
  await first.sees("you>");
  expect((await agent.run(["--resume", "echo"])).stderr).toContain("is open in another terminal");
  expect((await agent.run([...LITERAL, "--yes", "echo two"])).stdout).toBe("two\n");
  expect((await server.run(container, "echo three")).stdout).toBe("three\n");
  expect(JSON.parse((await agent.log("--json")).stdout).map(({ opening }) => opening)).toEqual([
    "echo one",
    "echo two",
    "$ echo three",
  ]);
});

test("a session that was never used leaves nothing, and old ones are purged", async () => {
  const agent = await agentSetUp();
  const cwd = folderWith();
  await agent.run([...LITERAL, "--local", "--acknowledge-unsafe", "true"], { cwd });
  utimesSync(join(agentDataDirs(agent.dataDir)[0], "session.json"), 1, 1);
  const terminal = agent.open(LITERAL);
  await terminal.sees("you>");
  const [{ Id }] = await sandboxesOf(agentDataDirs(agent.dataDir)[0]);
  terminal.press("/exit\r");
  await terminal.exited;
  expect(readdirSync(join(agent.dataDir, "agents"))).toEqual([]);
  await expect.poll(() => docker.listContainers({ all: true, filters: { id: [Id] } })).toEqual([]);
});

test("a failing model ends the turn with its cause, and the session goes on", async () => {
  const agent = await agentSetUp();
  agent.upstream.script({ error: { status: 400, body: { error: { message: "Not today." } } } }, { text: "Now I can." });
  const terminal = agent.open([...agent.scripted, "begin"]);
  await terminal.sees("Not today.");
  await terminal.answer("you>", "once more");
  await terminal.sees("Now I can.");
  expect(terminal.text().match(/Not today/g)).toHaveLength(1);
});

test.for([
  [["task"], "--upstream ollama --model"],
  [["--upstream", "olama", "task"], "expected one of ollama"],
  [LITERAL, "Give the task"],
  [[...LITERAL, "--resume"], "no session to resume"],
  [[...LITERAL, "--project", "missing", "task"], "is not a folder"],
  [[...LITERAL, "--apply", "task"], "give --project"],
  [[...LITERAL, "--local", "--yes", "true"], "give --acknowledge-unsafe"],
  [[...LITERAL, "--acknowledge-unsafe", "true"], "goes with --local"],
])("%j is refused with the fix", async ([args, fix]) => {
  expect(await (await agentSetUp()).run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(fix) });
});

test("a preset stands for its server's usual address, and only OpenAI gets OpenAI's key", () => {
  const settings = loadSettings({ env: {} });
  const env = { OPENAI_API_KEY: "sk-theirs" };
  const ports = ["ollama", "llama.cpp", "vLLM", "lmstudio"].map((name) => withUpstream(settings, name, env));
  expect(ports.map(({ upstream_url }) => new URL(upstream_url).port)).toEqual(["11434", "8080", "8000", "1234"]);
  expect(ports.filter(({ upstream_key }) => upstream_key)).toEqual([]);
  expect(withUpstream(settings, "openai", env)).toMatchObject({ upstream_key: "sk-theirs", upstream_api: "responses" });
  expect(() => withUpstream(settings, "openai", { OPENAI_API_KEY: "sk-shellyard-1" })).toThrow("needs OpenAI's key");
});

test.for([
  ["http://127.0.0.1:8000/v2", {}, "file-key", false],
  ["openai", { OPENAI_API_KEY: "sk-theirs" }, "sk-theirs", false],
  ["ollama", { SHELLYARD_UPSTREAM_KEY: "given" }, "given", false],
  ["ollama", { OPENAI_API_KEY: "sk-theirs" }, "file-key", true],
  ["openai", {}, "file-key", true],
])("%s with %j gets %s, and a warning if that is the key of another upstream", ([upstream, env, key, isWarned]) => {
  const printed = vi.spyOn(console, "error").mockImplementation(() => {});
  const cwd = folderWith({ "shellyard.yaml": "upstream_url: http://localhost:8000/v1\nupstream_key: file-key" });
  const settings = loadSettings({ env, file: join(cwd, "shellyard.yaml") });
  expect(withUpstream(settings, upstream, env).upstream_key).toBe(key);
  expect(printed.mock.calls.flat()).toEqual(isWarned ? [expect.stringContaining("Set SHELLYARD_UPSTREAM_KEY")] : []);
});
