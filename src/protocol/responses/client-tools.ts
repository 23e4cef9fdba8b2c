import * as z from "zod";

/** The tools whose calls the client runs, and the items with which it does. */

export const allowedCallers = z
  .array(z.string())
  .refine((callers) => callers.includes("direct"), "Shellyard supports only the caller 'direct'")
  .nullish();

const name = z.string().min(1).max(128);

/** The namespace of a call or of a chosen tool. Releases have accepted any value here, so a wrong one is no error. */
export const namespace = z.string().nullish().catch(undefined);

const functionTool = z.object({
  type: z.literal("function"),
  name,
  description: z.string().nullable().default(null),
  parameters: z.record(z.string(), z.unknown()).nullable().default(null),
  strict: z.boolean().nullable().default(null),
  allowed_callers: allowedCallers,
});

const customTool = z.object({
  type: z.literal("custom"),
  name,
  description: z.string().nullish(),
  format: z
    .discriminatedUnion("type", [
      z.object({ type: z.literal("text") }),
      z.object({ type: z.literal("grammar"), syntax: z.enum(["lark", "regex"]), definition: z.string() }),
    ])
    .nullish(),
  allowed_callers: allowedCallers,
});

/** OpenAI runs these itself, and Shellyard does not. */
export const MISSING_TYPES = [
  "web_search",
  "web_search_2025_08_26",
  "web_search_preview",
  "web_search_preview_2025_03_11",
  "file_search",
  "image_generation",
  "programmatic_tool_calling",
  "clock",
  "video_read",
] as const;
export const missingTool = z.object({ type: z.enum(MISSING_TYPES) });

export const clientTools = [
  functionTool,
  customTool,
  z.object({ type: z.literal("apply_patch"), allowed_callers: allowedCallers }),
  z.object({
    type: z.literal("namespace"),
    name,
    description: z.string().nullish(),
    tools: z.array(z.discriminatedUnion("type", [functionTool, customTool])).max(1000),
  }),
  z.object({
    type: z.literal("tool_search"),
    execution: z.enum(["server", "client"]).nullish(),
    description: z.string().nullish(),
    parameters: z.record(z.string(), z.unknown()).nullish(),
  }),
] as const;

/** The tools that an item can add. Those that the server runs may hold secrets, and so belong in `tools`. */
export const addedTools = z.array(z.discriminatedUnion("type", [...clientTools, missingTool])).max(1000);

const path = z.string().min(1);
export const patchOperation = z.discriminatedUnion("type", [
  z.object({ type: z.literal("create_file"), path, diff: z.string() }),
  z.object({ type: z.literal("update_file"), path, diff: z.string(), move_to: path.nullish() }),
  z.object({ type: z.literal("delete_file"), path }),
]);
export type PatchOperation = z.infer<typeof patchOperation>;
