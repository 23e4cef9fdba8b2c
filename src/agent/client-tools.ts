import * as z from "zod";
import { patchOperation } from "../protocol/responses/client-tools.js";
import type { RequestedTool } from "../protocol/responses/tools.js";
import { parseArguments, type Tool } from "./tool.js";
import { flatName, type QualifiedName } from "./tool-names.js";

/** The tools that the client runs. The model sees each as a function, which is all that Chat Completions has. */

export const PATCH_TOOL = "apply_patch";
export const TOOL_SEARCH = "tool_search";

type Declared<Type extends RequestedTool["type"]> = Extract<RequestedTool, { type: Type }> &
  Pick<QualifiedName, "namespace">;

/** The client checks the arguments against the schema itself. */
export const functionTool = ({ name, namespace, description, parameters, strict }: Declared<"function">): Tool => ({
  hosted: false,
  definition: {
    name: flatName({ name, namespace }),
    description: description ?? undefined,
    parameters: parameters ?? undefined,
    strict: strict ?? undefined,
  },
  parse(argumentsJson) {
    parseArguments(z.unknown(), argumentsJson);
    return { type: "function", name, namespace };
  },
});

const customInput = z.object({ input: z.string() });

/** A grammar cannot be enforced on an upstream, so it is shown to the model. */
export function customTool({ name, namespace, description, format }: Declared<"custom">): Tool {
  const grammar =
    format?.type === "grammar" ? ` It must match this ${format.syntax} grammar:\n${format.definition}` : "";
  const input = { type: "string", description: `The tool's whole input, as plain text.${grammar}` };
  // The client's own description may tell the model not to use JSON.
  const howToCall = "Call this as a function, with the text in the argument 'input'.";
  return {
    hosted: false,
    definition: {
      name: flatName({ name, namespace }),
      description: [description, howToCall].filter(Boolean).join("\n\n"),
      parameters: { type: "object", properties: { input }, required: ["input"] },
      textArgument: "input",
    },
    parse: (argumentsJson) => ({ type: "custom", name, namespace, ...parseArguments(customInput, argumentsJson) }),
  };
}

const DIFF_FORMAT = `For create_file: every line of the file, each beginning with "+".
For update_file: one or more hunks, with no file headers and no line numbers. A hunk begins with a line "@@". Each of its \
lines begins with " " (unchanged), "-" (removed) or "+" (added). Give about three unchanged lines around each change. Example:
@@
 def greet():
-    print("hi")
+    print("hello")
For delete_file: leave it out.`;

export const patchTool = (): Tool => ({
  hosted: false,
  definition: {
    name: PATCH_TOOL,
    description: "Creates, updates or deletes one file in the user's workspace.",
    parameters: {
      type: "object",
      properties: {
        type: { type: "string", enum: ["create_file", "update_file", "delete_file"] },
        path: { type: "string", description: "The file's path." },
        diff: { type: "string", description: DIFF_FORMAT },
      },
      required: ["type", "path"],
    },
  },
  parse: (argumentsJson) => ({ type: "apply_patch", operation: parseArguments(patchOperation, argumentsJson) }),
});

/** Lets the model ask the client for more tools. */
export const toolSearch = ({ description, parameters }: Declared<"tool_search">): Tool => ({
  hosted: false,
  definition: { name: TOOL_SEARCH, description: description ?? undefined, parameters: parameters ?? undefined },
  parse: (argumentsJson) => ({ type: "tool_search", arguments: parseArguments(z.unknown(), argumentsJson) }),
});
