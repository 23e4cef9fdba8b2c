import { execSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  Agent,
  applyDiff,
  applyPatchTool,
  OpenAIProvider,
  Runner,
  setTracingDisabled,
  shellTool,
} from "@openai/agents";
import { Manifest, SandboxAgent } from "@openai/agents/sandbox";
import { UnixLocalSandboxClient } from "@openai/agents/sandbox/local";
import { describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, collect } from "../support/api.js";
import { callStep, editAndRunTask } from "../support/edit-and-run.js";
import { folderWith } from "../support/folder.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { baseUrl, upstream } = await serverForFile();
const modelProvider = new OpenAIProvider({ baseURL: baseUrl, apiKey: API_KEY });
setTracingDisabled(true);

/** An agent whose patch tool and shell tool both work in a folder of this machine. */
function agentIn(cwd) {
  const read = (path) => readFileSync(join(cwd, path), "utf8");
  const editor = {
    createFile: async ({ path, diff }) => writeFileSync(join(cwd, path), applyDiff("", diff, "create")),
    updateFile: async ({ path, diff }) => writeFileSync(join(cwd, path), applyDiff(read(path), diff)),
    deleteFile: async ({ path }) => rmSync(join(cwd, path)),
  };
  const runHere = (command) => ({
    stdout: execSync(command, { cwd, encoding: "utf8" }),
    stderr: "",
    outcome: { type: "exit", exitCode: 0 },
  });
  const shell = { run: async ({ commands }) => ({ output: commands.map(runHere) }) };
  return new Agent({ name: "test", model: "m", tools: [applyPatchTool({ editor }), shellTool({ shell })] });
}

describe.for([false, true])("the Agents SDK, with stream: %s", (stream) => {
  async function run(agent, options) {
    const result = await new Runner({ modelProvider }).run(agent, "go", { stream, ...options });
    if (stream) await collect(result);
    return result.finalOutput;
  }

  test("edits a file with applyPatchTool and runs a command with shellTool", async () => {
    const task = editAndRunTask(upstream);
    upstream.script(callStep("apply_patch", task.operation), shellStep(task.command), { text: "done" });
    expect(await run(agentIn(task.folder))).toBe("done");
    task.expectDone(/^The patch was applied\.$/);
  });

  test("deletes and creates files with applyPatchTool", async () => {
    const folder = folderWith({ "old.txt": "old\n" });
    upstream.script(
      callStep("apply_patch", { type: "delete_file", path: "old.txt" }),
      callStep("apply_patch", { type: "create_file", path: "new.txt", diff: "+new" }),
      { text: "done" },
    );
    expect(await run(agentIn(folder))).toBe("done");
    expect(readdirSync(folder)).toEqual(["new.txt"]);
    expect(readFileSync(join(folder, "new.txt"), "utf8")).toBe("new");
  });

  test("edits a file and runs a command as a SandboxAgent", async () => {
    // The SDK makes the workspace itself, and removes it with the session.
    const session = await new UnixLocalSandboxClient({ snapshot: { type: "noop" } }).create(new Manifest());
    onTestFinished(() => session.close());
    const task = editAndRunTask(upstream, session.state.workspaceRootPath);
    const steps = [callStep("apply_patch", task.operation), callStep("exec_command", { cmd: task.command })];
    upstream.script(...steps, { text: "done" });
    expect(await run(new SandboxAgent({ name: "test", model: "m" }), { sandbox: { session } })).toBe("done");
    task.expectDone(/^The patch was applied\.$/);
  });
});
