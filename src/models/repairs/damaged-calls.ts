import type { Model, ToolCall, ToolDefinition } from "../model.js";
import { repairArguments } from "./damaged-arguments.js";
import type { Repair } from "./repair.js";
import { findTool } from "./tool-name.js";

/** Mending the name `delete(older_than=30)` would leave a call with no arguments. */
const hasArgumentsOnlyInName = (call: ToolCall): boolean =>
  /[({]\W{0,9}\w/.test(call.name) && !/\w/.test(call.arguments);

/** A call that cannot be repaired comes back as it is. The turn loop then tells the model what is wrong with it. */
export function repairCall(call: ToolCall, tools: ToolDefinition[]): { call: ToolCall; repairs: Repair[] } {
  const tool = findTool(call.name, tools);
  if (!tool || hasArgumentsOnlyInName(call)) return { call, repairs: [] };
  const { text, repairs } = repairArguments(call.arguments, tool);
  return {
    call: { ...call, name: tool.name, arguments: text },
    repairs: tool.name === call.name ? repairs : ["tool_name", ...repairs],
  };
}

/** Only the repaired call leaves the model, so the policy, an approver, the client and later prompts all see that one. */
export const withRepairedCalls = (model: Model): Model => ({
  async *step(request, signal) {
    for await (const event of model.step(request, signal)) {
      if (event.type !== "call") {
        yield event;
        continue;
      }
      const { call, repairs } = repairCall(event.call, request.tools);
      const original = `${event.call.name} ${event.call.arguments}`;
      for (const repair of repairs) yield { type: "repair", repair, callId: call.id, original };
      yield { type: "call", call };
    }
  },
});
