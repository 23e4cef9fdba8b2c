import { Agent, applyDiff, applyPatchTool, OpenAIProvider, Runner, setTracingDisabled } from "@openai/agents";
import { SandboxAgent } from "@openai/agents/sandbox";
import { UnixLocalSandboxClient } from "@openai/agents/sandbox/local";
import { describe, expect, test } from "vitest";
import { API_KEY, collect } from "../support/api.js";
import { serverForFile } from "../support/server.js";

const { baseUrl, upstream } = await serverForFile();
const modelProvider = new OpenAIProvider({ baseURL: baseUrl, apiKey: API_KEY });
setTracingDisabled(true);

const call = (name, args) => ({ calls: [{ name, arguments: args }] });
const lastResult = () => upstream.requests.at(-1).body.messages.at(-1).content;

describe.for([false, true])("the Agents SDK, with stream: %s", (stream) => {
  async function run(agent, options) {
    const result = await new Runner({ modelProvider }).run(agent, "go", { stream, ...options });
    if (stream) await collect(result);
    return result.finalOutput;
  }

  test("applies the model's patches with applyPatchTool", async () => {
    const files = { "a.txt": "one\n", "b.txt": "old\n" };
    const editor = {
      createFile: async ({ path, diff }) => void Object.assign(files, { [path]: applyDiff("", diff, "create") }),
      updateFile: async ({ path, diff }) => void Object.assign(files, { [path]: applyDiff(files[path], diff) }),
      deleteFile: async ({ path }) => void delete files[path],
    };
    upstream.script(
      call("apply_patch", { type: "update_file", path: "a.txt", diff: "@@\n-one\n+two" }),
      call("apply_patch", { type: "delete_file", path: "b.txt" }),
      call("apply_patch", { type: "create_file", path: "c.txt", diff: "+new" }),
      { text: "done" },
    );
    expect(await run(new Agent({ name: "test", model: "m", tools: [applyPatchTool({ editor })] }))).toBe("done");
    expect(files).toEqual({ "a.txt": "two\n", "c.txt": "new" });
    expect(lastResult()).toBe("The patch was applied.");
  });

  test("edits a file and runs a command as a SandboxAgent", async () => {
    upstream.script(
      call("apply_patch", { type: "create_file", path: "a.txt", diff: "+from the patch" }),
      call("exec_command", { cmd: "cat a.txt" }),
      { text: "done" },
    );
    const agent = new SandboxAgent({ name: "test", model: "m" });
    expect(await run(agent, { sandbox: { client: new UnixLocalSandboxClient() } })).toBe("done");
    expect(lastResult()).toContain("from the patch");
  });
});
