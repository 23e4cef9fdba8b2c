import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { scriptTwoTurns } from "../support/two-turns.js";
import { runPython } from "./run-python.js";

const server = await serverForFile();
const { upstream } = server;

describe.for(["plain", "stream"])("%s", (mode) => {
  test.for(["openai_sdk", "agents_sdk", "agent_framework", "agent_framework_unstored", "pydantic_ai"])(
    "%s reads in turn two what turn one wrote",
    async (client) => {
      const [answer, cwd] = [scriptTwoTurns(upstream), folderWith()];
      expect(await runPython(server, ["test/python/two_turns.py", client, mode], { cwd })).toBe(`${answer}\n`);
      expect(existsSync(join(cwd, "note"))).toBe(false);
    },
  );

  test("Agent Framework runs the commands itself when its shell tool has a function", async () => {
    const [answer, cwd] = [scriptTwoTurns(upstream), folderWith()];
    expect(await runPython(server, ["test/python/two_turns.py", "agent_framework_local", mode], { cwd })).toBe(
      `${answer}\n`,
    );
    expect(existsSync(join(cwd, "note"))).toBe(true);
  });
});

test("the Agent Framework example shows the call, its stdout and its exit code", async () => {
  upstream.script(shellStep("date -u +%Y"), { text: "There you are." });
  expect(await runPython(server, ["examples/agent_framework_shell.py", "m"])).toBe(
    `shell_tool_call: ['date -u +%Y']\nshell_tool_result: stdout='${new Date().getUTCFullYear()}\\n' exit_code=0\nanswer: There you are.\n`,
  );
});
