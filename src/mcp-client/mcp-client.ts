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
import type { ListedTool, McpOutcome, McpTool } from "../protocol/responses/mcp.js";
import { VERSION } from "../protocol/version.js";
import type { Settings } from "../settings/schema.js";
import { messageOf } from "../util/errors.js";
import { forwardAbort, unlessAborted, waitAtMost } from "../util/signals.js";
import { credentialMask, requestHeaders } from "./credentials.js";
import { guardedFetch, MAX_REPLY_BYTES } from "./guarded-fetch.js";

/** JSON-RPC's code for a failure that has none of its own. */
const SERVER_ERROR = -32000;

interface Session {
  client: Client;
  transport: StreamableHTTPClientTransport;
}

/** One response's connection to one MCP server. It does one thing at a time. */
export class McpClient {
  private session: Session;
  private readonly mask: (text: string) => string;
  private exchange: AbortController | undefined;

  constructor(
    private readonly server: McpTool,
    private readonly settings: Pick<Settings, "mcp_timeout_ms" | "output_length">,
    private readonly outboundFetch: FetchLike,
  ) {
    this.mask = credentialMask(server);
    this.session = this.createSession();
  }

  /** Connects, and resolves with the server's tools. */
  async open(signal: AbortSignal): Promise<ListedTool[]> {
    try {
      const { tools } = await this.withTimeout(signal, async (options) => {
        const { client, transport } = this.session;
        await client.connect(transport, options);
        return client.listTools(undefined, options);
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
      const result = await this.withTimeout(signal, (options) => this.callTool(name, args, options));
      const text = this.fit(textOf(result));
      if (!result.isError) return { output: text, error: null };
      return { output: null, error: { type: "mcp_tool_execution_error", content: [{ type: "text", text }] } };
    } catch (error) {
      return { output: null, error: this.describe(error) };
    }
  }

  async close(): Promise<void> {
    await waitAtMost(this.session.transport.terminateSession().catch(() => {}));
    await disconnect(this.session);
  }

  private createSession(): Session {
    const tooLarge = new Error(`The MCP server's reply is over the limit of ${formatSize(MAX_REPLY_BYTES)}.`);
    const client = new Client(
      { name: "shellyard", version: VERSION },
      {
        versionNegotiation: { mode: "auto" },
        // Compiling a server's schemas would run its regular expressions in this process.
        jsonSchemaValidator: {
          getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
        },
      },
    );
    const transport = new StreamableHTTPClientTransport(new URL(this.server.server_url), {
      fetch: guardedFetch(this.outboundFetch, () => this.exchange?.abort(tooLarge)),
      requestInit: { headers: requestHeaders(this.server) },
    });
    return { client, transport };
  }

  /** A server answers 404, and runs nothing, for a session that has expired. The call is then made in a new one. */
  private async callTool(
    name: string,
    args: Record<string, unknown>,
    options: RequestOptions,
  ): Promise<CallToolResult> {
    const { session } = this;
    try {
      return await session.client.callTool({ name, arguments: args }, options);
    } catch (error) {
      if (statusOf(error) !== 404 || !session.transport.sessionId) throw error;
    }
    const fresh = this.createSession();
    await fresh.client.connect(fresh.transport, options);
    this.session = fresh;
    await disconnect(session);
    return fresh.client.callTool({ name, arguments: args }, options);
  }

  private async withTimeout<Result>(outer: AbortSignal, work: (options: RequestOptions) => Promise<Result>) {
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
    // An error page is left out, since some repeat the request's headers.
    const status = statusOf(error);
    if (status)
      return { type: "http_error", code: status, message: `The MCP server answered ${status}.${hint(status)}` };
    const code = error instanceof ProtocolError ? error.code : SERVER_ERROR;
    return { type: "mcp_protocol_error", code, message: this.fit(messageOf(listCauses(error).at(-1) ?? error)) };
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

const statusOf = (error: unknown): number | undefined =>
  listCauses(error).find((cause) => cause instanceof SdkHttpError)?.data.status;

const disconnect = ({ client, transport }: Session) => Promise.allSettled([client.close(), transport.close()]);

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
