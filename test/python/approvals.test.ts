import { expect, test } from "vitest";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { runPython } from "./run-python.js";

const server = await serverForFile({ approval: "client" });

test.for(["examples/agent_framework_approvals.py", "test/python/approvals_without_session.py"])(
  "%s approves and rejects",
  async (program) => {
    const commands = ["echo first >> f", "rm f", "cat f"];
    server.upstream.respondWith(({ messages }) => {
      const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
      return results.length < commands.length
        ? shellStep(commands[results.length])
        : { text: results.slice(1).join("\n") };
    });
    const printed = await runPython(server, [program, "m", "go"], { input: "y\nn\ny\n" });
    expect(printed).toMatch(
      /Run .*echo first.*\nRun .*rm f.*\nRun .*cat f.*\nThe user rejected.*\nexit_code: 0\nstdout:\nfirst\n\n$/,
    );
  },
);
