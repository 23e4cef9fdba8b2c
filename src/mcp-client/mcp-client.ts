import {
  type CallToolResult,
  Client,
  type FetchLike,
  ProtocolError,
  type RequestOptions,
  SdkHttpError,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { formatSize } from "../protocol/common.js";
import { ApiError } from "../protocol/errors.js";
import type { ListedTool, McpOutcome, McpTool } from "../protocol/mcp.js";
import { VERSION } from "../protocol/version.js";
import type { Settings } from "../settings/schema.js";
import { messageOf } from "../util/errors.js";
import { forwardAbort, unlessAborted, waitAtMost } from "../util/signals.js";
import { credentialMask, requestHeaders } from "./credentials.js";
import { guardedFetch, MAX_REPLY_BYTES } from "./guarded-fetch.js";

/** JSON-RPC's code for a failure that has none of its own. */
const SERVER_ERROR = -32000;

/** One response's connection to one MCP server. It does one thing at a time. */
export class McpClient {
  private readonly client = new Client(
    { name: "shellyard", version: VERSION },
    {
      versionNegotiation: { mode: "auto" },
      // Compiling a server's schemas would run its regular expressions in this process.
      jsonSchemaValidator: {
        getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
      },
    },
  );
  private readonly transport: StreamableHTTPClientTransport;
  private readonly mask: (text: string) => string;
  private exchange: AbortController | undefined;

  constructor(
    private readonly server: McpTool,
    private readonly settings: Pick<Settings, "mcp_timeout_ms" | "output_length">,
    outboundFetch: FetchLike,
  ) {
    const tooLarge = new Error(`The MCP server's reply is over the limit of ${formatSize(MAX_REPLY_BYTES)}.`);
    this.mask = credentialMask(server);
    this.transport = new StreamableHTTPClientTransport(new URL(server.server_url), {
      fetch: guardedFetch(outboundFetch, () => this.exchange?.abort(tooLarge)),
      requestInit: { headers: requestHeaders(server) },
    });
  }

  /** Connects, and resolves with the server's tools. */
  async open(signal: AbortSignal): Promise<ListedTool[]> {
    try {
      const { tools } = await this.inTime(signal, async (options) => {
        await this.client.connect(this.transport, options);
        return this.client.listTools(undefined, options);
      });
      return tools.map(({ name, description, inputSchema, annotations }) => ({
        name,
        description: description === undefined ? null : this.mask(description),
        input_schema: inputSchema,
        annotations: annotations ?? null,
      }));
    } catch (error) {
      signal.throwIfAborted();
      const { type, message } = this.describe(error);
      // The first sentence is OpenAI's.
      const failed = `Error retrieving tool list from MCP server: '${this.server.server_label}'.`;
      throw new ApiError(424, type, `${failed} ${message}`, "tools");
    }
  }

  /** Never rejects: a failure is an outcome, for the model to read. */
  async call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<McpOutcome> {
    try {
      const result = await this.inTime(signal, (options) => this.client.callTool({ name, arguments: args }, options));
      const text = this.fit(textOf(result));
      if (!result.isError) return { output: text, error: null };
      return { output: null, error: { type: "mcp_tool_execution_error", content: [{ type: "text", text }] } };
    } catch (error) {
      return { output: null, error: this.describe(error) };
    }
  }

  async close(): Promise<void> {
    await waitAtMost(this.transport.terminateSession().catch(() => {}));
    await Promise.allSettled([this.client.close(), this.transport.close()]);
  }

  private async inTime<Result>(outer: AbortSignal, work: (options: RequestOptions) => Promise<Result>) {
    const timeout = this.settings.mcp_timeout_ms;
    const exchange = new AbortController();
    this.exchange = exchange;
    const late = new Error(`The MCP server did not answer within ${timeout} ms (mcp_timeout_ms).`);
    const timer = setTimeout(() => exchange.abort(late), timeout);
    const unlink = forwardAbort(outer, exchange);
    try {
      return await unlessAborted(work({ signal: exchange.signal, timeout }), exchange.signal);
    } finally {
      clearTimeout(timer);
      unlink();
    }
  }

  private describe(error: unknown): { type: "http_error" | "mcp_protocol_error"; code: number; message: string } {
    const causes = listCauses(error);
    // An error page is left out, since some repeat the request's headers.
    const status = causes.find((cause) => cause instanceof SdkHttpError)?.data.status;
    if (status)
      return { type: "http_error", code: status, message: `The MCP server answered ${status}.${hint(status)}` };
    const code = error instanceof ProtocolError ? error.code : SERVER_ERROR;
    return { type: "mcp_protocol_error", code, message: this.fit(messageOf(causes.at(-1) ?? error)) };
  }

  private fit(text: string): string {
    const masked = this.mask(text);
    const max = this.settings.output_length;
    if (masked.length <= max) return masked;
    const kept = masked.slice(0, max).replace(/[\ud800-\udbff]$/, "");
    return `${kept}\n[shellyard] ${masked.length - kept.length} more characters were cut (output_length).`;
  }
}

/** Lists an error and its causes. The last says what went wrong, since `fetch` and the SDK each wrap it. */
const listCauses = (error: unknown): Error[] =>
  error instanceof Error ? [...(error.message ? [error] : []), ...listCauses(error.cause)] : [];

function hint(status: number): string {
  if (status === 401 || status === 403) return " Check the tool's 'authorization' and 'headers'.";
  return status >= 300 && status < 400 ? " Redirects are not followed: give the final URL." : "";
}

function textOf({ content, structuredContent }: CallToolResult): string {
  if (content.length === 0 && structuredContent !== undefined) return JSON.stringify(structuredContent);
  const lines = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return part.uri;
    return part.type === "resource" && "text" in part.resource ? part.resource.text : `[${part.type} left out]`;
  });
  return lines.join("\n");
}
