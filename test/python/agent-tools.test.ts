import { describe, expect, test } from "vitest";
import { callStep, editAndRunTask } from "../support/edit-and-run.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { runPython } from "./run-python.js";

const server = await serverForFile();
const { upstream } = server;

describe.for(["plain", "stream"])("the Agents SDK for Python, %s", (mode) => {
  const run = (agent, cwd) => runPython(server, ["test/python/edit_and_run.py", agent, mode], { cwd });

  test("edits a file with ApplyPatchTool and runs a command with ShellTool", async () => {
    const task = editAndRunTask(upstream);
    upstream.script(callStep("apply_patch", task.operation), shellStep(task.command), { text: "done" });
    expect(await run("patch_tool", task.folder)).toBe("done\n");
    task.expectDone("Updated note");
  });

  test("edits a file and runs a command as a SandboxAgent", async () => {
    const task = editAndRunTask(upstream);
    const steps = [callStep("apply_patch", { input: task.patch }), callStep("exec_command", { cmd: task.command })];
    upstream.script(...steps, { text: "done" });
    expect(await run("sandbox_agent", task.folder)).toBe("done\n");
    task.expectDone("Updated note");
  });
});
