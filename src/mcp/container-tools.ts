import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { deletion, objectId, pageOf, plainText, sizeText } from "../protocol/common.js";
import { container, shellMode } from "../protocol/containers.js";
import { answer, structured } from "./answer.js";
import type { Connection } from "./connection.js";

const PAGE_SIZE = 100;

export const containerId = objectId.describe("The id that create_container gave.");

export function addContainerTools(server: McpServer, connection: Connection): void {
  const { caller } = connection;
  const { tenant, settings } = caller;
  const { containers, containerFactory } = connection.deps;
  const images = [...new Set([settings.image, ...settings.allowed_images])].join(", ");
  const whenIdle =
    settings.on_idle === "park" ? "its processes end, and its files are kept" : "it expires, with its files";

  server.registerTool(
    "create_container",
    {
      description: `Creates a Linux container. After ${settings.idle_minutes} minutes without use, ${whenIdle}.`,
      inputSchema: z.strictObject({
        name: plainText.max(256).default("mcp"),
        image: plainText.min(1).max(512).optional().describe(`One of: ${images}. The first is the default.`),
        memory_limit: sizeText.optional().describe("Such as 512m or 4g."),
        shell_mode: shellMode
          .optional()
          .describe(`Only a persistent shell keeps cd and variables. The default is ${settings.shell_mode}.`),
      }),
      outputSchema: container,
      annotations: { destructiveHint: false, openWorldHint: false },
    },
    (request, context) =>
      answer(connection, context, async (signal) =>
        structured((await containerFactory.create(caller, request, { signal })).toObject()),
      ),
  );

  server.registerTool(
    "list_containers",
    {
      description: `Lists containers, newest first, ${PAGE_SIZE} at a time.`,
      inputSchema: z.strictObject({ after: objectId.optional().describe("The last_id of the page before.") }),
      outputSchema: pageOf(container),
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    ({ after }, context) =>
      answer(connection, context, async () =>
        structured(await containers.list(tenant, { limit: PAGE_SIZE, order: "desc", after })),
      ),
  );

  server.registerTool(
    "delete_container",
    {
      description: "Deletes a container, with its files and all that runs in it.",
      inputSchema: z.strictObject({ container_id: containerId }),
      outputSchema: deletion,
      annotations: { destructiveHint: true, openWorldHint: false },
    },
    ({ container_id }, context) =>
      answer(connection, context, async () => structured(await containers.delete(tenant, container_id))),
  );
}
