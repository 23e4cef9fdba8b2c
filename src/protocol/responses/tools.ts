import * as z from "zod";
import { objectId } from "../common.js";
import { autoContainerOptions } from "../containers.js";
import { allowedCallers, clientTools, missingTool, namespace } from "./client-tools.js";
import { mcpTool, serverLabel } from "./mcp.js";

const shellEnvironment = z.discriminatedUnion("type", [
  autoContainerOptions.extend({ type: z.literal("container_auto") }),
  z.object({ type: z.literal("container_reference"), container_id: objectId }),
  z.object({
    type: z.literal("local"),
    skills: z.array(z.object({ name: z.string(), description: z.string(), path: z.string() })).nullish(),
  }),
]);

export const tool = z.discriminatedUnion("type", [
  z.object({ type: z.literal("shell"), environment: shellEnvironment.nullish(), allowed_callers: allowedCallers }),
  z.object({
    type: z.literal("code_interpreter"),
    container: z.union([objectId, autoContainerOptions.extend({ type: z.literal("auto") })]).nullish(),
    allowed_callers: allowedCallers,
  }),
  ...clientTools,
  missingTool,
  mcpTool.extend({ allowed_callers: allowedCallers }),
]);
export type RequestedTool = z.infer<typeof tool>;

const namedTool = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["shell", "code_interpreter", "apply_patch", "tool_search"]) }),
  z.object({ type: z.enum(["function", "custom"]), name: z.string(), namespace }),
  missingTool,
  z.object({ type: z.literal("mcp"), server_label: serverLabel, name: z.string().nullish() }),
]);
export type NamedTool = z.infer<typeof namedTool>;

export const toolChoice = z.union([
  z.string().pipe(z.enum(["auto", "none", "required"])),
  z.discriminatedUnion("type", [
    ...namedTool.options,
    z.object({ type: z.literal("allowed_tools"), mode: z.enum(["auto", "required"]), tools: z.array(namedTool) }),
  ]),
]);
