import { isUtf8 } from "node:buffer";
import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { sessionKey } from "../protocol/containers.js";
import type { RunIds } from "../protocol/errors.js";
import { type Warning, warnings } from "../protocol/warnings.js";

export const SESSION_HEADER = "x-shellyard-session";

/** Node reads a header as Latin-1, which is how `fetch` sends it. Curl and most others send UTF-8. */
function decode(value: string | string[] | undefined): unknown {
  const bytes = typeof value === "string" && Buffer.from(value, "latin1");
  return bytes && isUtf8(bytes) ? bytes.toString() : value;
}

export function readSessionHeader(headers: IncomingHttpHeaders): {
  sessionKey?: string | undefined;
  warnings: Warning[];
} {
  const { data, error } = sessionKey.optional().safeParse(decode(headers[SESSION_HEADER]));
  return {
    sessionKey: data,
    warnings: error?.issues.map(({ message }) => warnings.fieldIgnored(SESSION_HEADER, message)) ?? [],
  };
}

/** These are set as soon as they are known, so that an error carries them too. */
export function setRunHeaders(answer: ServerResponse, { response, container }: RunIds): void {
  if (answer.headersSent) return;
  answer.setHeader("x-shellyard-response", response);
  // A history that a client replays can name any text as its container.
  if (container && /^[\w-]+$/.test(container)) answer.setHeader("x-shellyard-container", container);
  else answer.removeHeader("x-shellyard-container");
}
