import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { requirePermit } from "../commands/gate.js";
import { WORK_DIR } from "../containers/files/paths.js";
import { plainText } from "../protocol/common.js";
import { execResult } from "../protocol/exec.js";
import { newId } from "../protocol/ids.js";
import { answer, structured } from "./answer.js";
import { askUser, canAskUser, recordAnswer } from "./client-approval.js";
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

  server.registerTool(
    "shell",
    {
      description:
        "Runs shell commands in a container, and gives the stdout, stderr and outcome of each. There is no terminal, and stdin is empty.",
      inputSchema: shellRequest,
      outputSchema: execResult,
    },
    ({ container_id, ...program }, context) =>
      answer(connection, context, async (signal) => {
        const call = { containerId: container_id, request: program };
        const state = context.mcpReq.requestState<string>();
        const callId =
          state === undefined
            ? newId("call")
            : await recordAnswer(connection, call, state, context.mcpReq.inputResponses);

        const container = await deps.containers.open(caller, container_id, signal);
        const request = {
          kind: "shell",
          program,
          author: "model",
          via: "mcp",
          callId,
          hasApproval: state !== undefined,
        } as const;
        const authorization = await deps.gate.authorize(caller, container, request, { signal });
        if (authorization.type === "needs_approval")
          return askUser(connection, call, callId, authorization.approval, canAskUser(server, context));

        const output = await deps.gate.start(requirePermit(authorization), { memory: connection.memory }).result;
        signal.throwIfAborted();
        return structured({ output });
      }),
  );
}
