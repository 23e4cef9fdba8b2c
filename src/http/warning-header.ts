import type { ServerResponse } from "node:http";
import type { Warning } from "../protocol/warnings.js";

/** Proxies refuse an answer whose headers pass a few kilobytes. The body has every warning in full. */
const MAX_LINES = 5;
const MAX_LINE_LENGTH = 300;

/** Sends each warning as a line of `x-shellyard-warning`, unless the answer has already begun. */
export function setWarningHeader(response: ServerResponse, all: Warning[] = []): void {
  if (all.length === 0 || response.headersSent) return;
  response.setHeader("x-shellyard-warning", all.slice(0, MAX_LINES).map(toHeaderLine));
}

function toHeaderLine({ code, message }: Warning): string {
  const line = `${code}: ${message}`.replace(/[^ -~]/gu, "?");
  return line.length <= MAX_LINE_LENGTH ? line : `${line.slice(0, MAX_LINE_LENGTH - 3)}...`;
}
