import type { FetchLike } from "@modelcontextprotocol/client";
import type { McpAction } from "../../agent/events.js";
import { remoteTool } from "../../agent/mcp-tool.js";
import type { Tool } from "../../agent/tool.js";
import type { McpClient } from "../../mcp-client/mcp-client.js";
import { ApiError } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import type { Item, ItemOf } from "../../protocol/responses/items.js";
import type { ListedTool, McpOutcome, McpTool, McpToolFilter } from "../../protocol/responses/mcp.js";
import type { RequestedTool } from "../../protocol/responses/tools.js";
import type { Settings } from "../../settings/schema.js";

/** The MCP servers that one request names. */
export class McpServers {
  private readonly requested: McpTool[];
  private readonly clients = new Map<string, McpClient>();

  /** Refuses a server that the operator has not listed, before anything is sent. */
  constructor(
    tools: RequestedTool[],
    private readonly settings: Settings,
    private readonly outboundFetch: FetchLike,
  ) {
    this.requested = tools.filter((tool) => tool.type === "mcp");
    const unlisted = this.requested.find((tool) => !settings.mcp_servers.includes(new URL(tool.server_url).href));
    if (unlisted) throw notListed(unlisted);
  }

  /** Resolves with their tools, and with an item for each list that `history` does not hold already. */
  async open(history: Item[], signal: AbortSignal): Promise<{ tools: Tool[]; lists: Item[] }> {
    if (this.requested.length === 0) return { tools: [], lists: [] };
    // Loaded on first use, because it is slow to load and most servers never need it.
    const { McpClient } = await import("../../mcp-client/mcp-client.js");

    const opened = await Promise.all(
      this.requested.map(async (tool) => {
        const client = new McpClient(tool, this.settings, this.outboundFetch);
        this.clients.set(tool.server_label, client);
        const { server_label: serverLabel, server_url: serverUrl, server_description } = tool;
        const listed = (await client.open(signal)).filter((remote) => isAllowed(tool, remote));
        const tools = listed.map((remote) =>
          remoteTool(
            { ...remote, description: [server_description, remote.description].filter(Boolean).join("\n\n") },
            { type: "mcp", serverLabel, serverUrl, name: remote.name, needsApproval: needsApproval(tool, remote) },
          ),
        );
        return { tools, list: listItem(serverLabel, listed) };
      }),
    );
    return {
      tools: opened.flatMap(({ tools }) => tools),
      lists: opened.map(({ list }) => list).filter((list) => !isKnown(list, history)),
    };
  }

  call({ serverLabel, name, arguments: args }: McpAction, signal: AbortSignal): Promise<McpOutcome> {
    const client = this.clients.get(serverLabel);
    if (!client) throw new Error(`A tool of the unknown MCP server '${serverLabel}' was offered.`);
    return client.call(name, args, signal);
  }

  readonly close = (): void => {
    for (const client of this.clients.values()) void client.close();
  };
}

/** A filter with no condition matches every tool. */
const matches = ({ tool_names, read_only }: McpToolFilter, { name, annotations }: ListedTool): boolean =>
  (tool_names?.includes(name) ?? true) &&
  (typeof read_only !== "boolean" || read_only === (annotations?.readOnlyHint === true));

const isAllowed = ({ allowed_tools: allowed }: McpTool, remote: ListedTool): boolean =>
  matches(Array.isArray(allowed) ? { tool_names: allowed } : (allowed ?? {}), remote);

/** Only a tool that `never` picks out, and `always` does not, runs unasked. */
function needsApproval({ require_approval: requested }: McpTool, remote: ListedTool): boolean {
  if (!requested || typeof requested === "string") return requested !== "never";
  const picks = (filter: McpToolFilter | null | undefined) =>
    filter && (filter.tool_names || typeof filter.read_only === "boolean") && matches(filter, remote);
  return Boolean(picks(requested.always)) || !picks(requested.never);
}

const listItem = (server_label: string, tools: ListedTool[]): ItemOf<"mcp_list_tools"> => ({
  id: newId("mcp_list_tools"),
  type: "mcp_list_tools",
  server_label,
  tools,
});

function isKnown(list: ItemOf<"mcp_list_tools">, history: Item[]): boolean {
  const namesIn = ({ tools }: typeof list) => JSON.stringify(tools.map(({ name }) => name));
  const last = history
    .filter((item) => item.type === "mcp_list_tools")
    .findLast(({ server_label }) => server_label === list.server_label);
  return last !== undefined && namesIn(last) === namesIn(list);
}

const notListed = ({ server_label }: McpTool) =>
  new ApiError(
    403,
    "mcp_server_not_allowed",
    `The server_url of '${server_label}' is not one that the operator allows. Add the exact URL to the setting mcp_servers.`,
    "tools",
  );
