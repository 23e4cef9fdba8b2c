import type { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { rule } from "../commands/policy.js";
import { WORK_DIR } from "../containers/files/paths.js";
import { plainText } from "../protocol/common.js";
import { execResult } from "../protocol/exec.js";
import { newId } from "../protocol/ids.js";
import { answer, structured } from "./answer.js";
import { askUser, canAskUser, takeApproval } from "./client-approval.js";
import type { Connection } from "./connection.js";
import { containerId } from "./container-tools.js";

const shellRequest = z.strictObject({
  container_id: containerId,
  commands: z.array(plainText).min(1).describe("Shell commands, run in order, whether or not one fails."),
  cwd: plainText.min(1).max(4096).optional().describe(`The directory to run in. A shell starts in ${WORK_DIR}.`),
  timeout_ms: z.int().positive().optional().describe("Time limit for each command."),
  max_output_length: z.int().positive().optional().describe("Characters of output to keep for each command."),
});

export function addShellTool(server: McpServer, connection: Connection): void {
  const { caller, deps } = connection;
  const { settings } = caller;

  server.registerTool(
    "shell",
    {
      description:
        "Runs shell commands in a container, and gives the stdout, stderr and outcome of each. There is no terminal, and stdin is empty.",
      inputSchema: shellRequest,
      outputSchema: execResult,
    },
    ({ container_id, ...request }, context) =>
      answer(connection, context, async (signal) => {
        let callId = newId("call");
        // Here a model sends the command, so, unlike with `exec`, sending it is not the user's approval.
        if (settings.approval === "client" && rule(settings, request.commands).action === "ask") {
          const call = { containerId: container_id, request };
          const state = context.mcpReq.requestState<string>();
          if (state === undefined) return askUser(connection, call, canAskUser(server, context));
          callId = await takeApproval(connection, call, state, context.mcpReq.inputResponses);
        }
        const output = await deps.commands.run(caller, container_id, request, { callId, signal });
        signal.throwIfAborted();
        return structured({ output });
      }),
  );
}
