import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { codeBlock } from "../manual/markdown.js";
import { API_KEY } from "../support/api.js";
import { callStep, editAndRunTask } from "../support/edit-and-run.js";
import { folderWith } from "../support/folder.js";
import { serverForFile } from "../support/server.js";
import { toolPath } from "../support/tool-path.js";

// It takes 400 MB, which is too much for a development dependency.
const CODEX = toolPath("codex", "npm", "@openai/codex@0.177.3");

const { baseUrl, upstream } = await serverForFile();

/** The manual's set-up, with everything turned off that would reach another server. */
const config = (model) => `
check_for_update_on_startup = false
analytics.enabled = false
features = { apps = false, plugins = false }
${codeBlock("docs/guides/from-openai.md", "model_provider").replace("qwen3", model).replace("http://127.0.0.1:8787/v1", baseUrl)}`;

async function runCodex(model, cwd, signal) {
  const home = folderWith({ "config.toml": config(model) });
  const env = { PATH: process.env.PATH, HOME: home, CODEX_HOME: home, SHELLYARD_API_KEY: API_KEY };
  // Codex's own sandbox needs kernel features that not every machine has, and the commands are the test's own.
  const args = ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "go"];
  const running = promisify(execFile)(CODEX, args, { cwd, env, signal });
  running.child.stdin.end();
  return (await running).stdout;
}

const execCommand = (cmd) => callStep("exec_command", { cmd });
const script = (tool, input) => callStep("exec", { input: `text(await tools.${tool}(${JSON.stringify(input)}))` });

// Codex chooses its tools, and how it sends them, by the model's name.
test.for([
  {
    model: "qwen3",
    how: "function tools",
    steps: ({ patch, command }) => [execCommand(`apply_patch <<'EOF'\n${patch}EOF`), execCommand(command)],
    editResult: /Success.*\nM note/,
  },
  {
    model: "gpt-5.5",
    how: "a custom patch tool",
    steps: ({ patch, command }) => [callStep("apply_patch", { input: patch }), execCommand(command)],
    editResult: /Success.*\nM note/,
  },
  {
    model: "gpt-6.1-sol",
    how: "a script tool in additional_tools",
    steps: ({ patch, command }) => [script("apply_patch", patch), script("exec_command", { cmd: command })],
    editResult: /^Script completed/,
  },
])("Codex edits a file and runs a command as $model, with $how", async ({ model, steps, editResult }, { signal }) => {
  const task = editAndRunTask(upstream);
  upstream.script(...steps(task), { text: "done" });
  expect(await runCodex(model, task.folder, signal)).toBe("done\n");
  task.expectDone(editResult);
});
