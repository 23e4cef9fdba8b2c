import { isObject } from "../util/json.js";

/** What an upstream said when it failed, whatever form its body had. */
export interface UpstreamErrorBody {
  /** Absent for an error inside a stream that names no status. */
  status: number | undefined;
  message: string;
  code: string | undefined;
  param: string | undefined;
}

const textIn = (value: unknown) => (typeof value === "string" && value.trim() ? value.trim() : undefined);

export function readErrorBody(body: unknown, httpStatus?: number): UpstreamErrorBody {
  // Gemini wraps its error in an array.
  const outer: unknown = Array.isArray(body) ? body[0] : body;
  const inner = isObject(outer) ? (outer.error ?? outer) : outer;
  const error = isObject(inner) ? inner : { message: inner };
  // OpenRouter puts the provider's own words beside a general message.
  const provider = isObject(error.metadata) ? textIn(error.metadata.raw) : undefined;
  const message = textIn(error.message) ?? textIn(error.detail) ?? JSON.stringify(error);
  const isStatus = typeof error.code === "number" && error.code >= 400 && error.code < 600;
  return {
    status: httpStatus ?? (isStatus ? Number(error.code) : undefined),
    message: provider ? `${message}: ${provider}` : /^\{("message":"\s*")?\}$/.test(message) ? "" : message,
    code: textIn(error.code) ?? textIn(error.type),
    param: textIn(error.param),
  };
}

export function retryAfterMs(headers: Headers | undefined): number | undefined {
  const exact = Number.parseFloat(headers?.get("retry-after-ms") ?? "");
  if (exact >= 0) return exact;
  const value = headers?.get("retry-after") ?? "";
  const wait = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
