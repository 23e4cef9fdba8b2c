import type { McpTool } from "../protocol/responses/mcp.js";
import { maskSecrets } from "../util/text.js";

/** An `mcp` tool's `headers` and `authorization` go to its server, and nowhere else. */

const CREDENTIAL_HEADER = /auth|key|token|secret|password|cookie/i;

/** Anything shorter would match ordinary text. */
const MIN_CREDENTIAL_LENGTH = 8;

export function requestHeaders({ headers, authorization }: McpTool): Headers {
  const all = new Headers(headers ?? {});
  if (authorization) all.set("authorization", `Bearer ${authorization.replace(/^Bearer +/i, "")}`);
  return all;
}

export const hasCredentials = (tool: McpTool): boolean => [...requestHeaders(tool)].length > 0;

export const withoutCredentials = ({ authorization: _, ...tool }: McpTool): McpTool => ({ ...tool, headers: null });

/** Returns a function that masks the credentials in the server's replies, which are stored and may repeat them. */
export function credentialMask(tool: McpTool): (text: string) => string {
  const credentials = [...requestHeaders(tool)]
    .flatMap(([name, value]) => (CREDENTIAL_HEADER.test(name) ? value.replace(/^(Bearer|Basic) +/i, "") : []))
    .filter(({ length }) => length >= MIN_CREDENTIAL_LENGTH);
  return (text) => maskSecrets(text, credentials, "[redacted]");
}
