import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { parseCookie, stringifySetCookie } from "cookie";
import { HOP_BY_HOP_HEADERS, without } from "../../http/relaying.js";
import { PEER_HEADER } from "../../peers/peers.js";
import { type PreviewHost, TOKEN_HEADER, TOKEN_PARAMETER, TRAFFIC_TOKEN_HEADER } from "../../protocol/previews.js";

/** How a visitor shows a preview's token, and how that is kept from the sandbox. */

/** With its prefix, no other host can set it. */
const SECURE_COOKIE = "__Host-shellyard-preview";
/** For a browser that refuses a secure cookie over plain HTTP, as Safari does even on localhost. */
const PLAIN_COOKIE = "shellyard-preview";

const isOwnCookie = (text: string): boolean => [SECURE_COOKIE, PLAIN_COOKIE].includes(text.split("=")[0]?.trim() ?? "");

export interface Credential {
  token: string;
  from: "link" | "header" | "cookie";
}

/** Splits the link's token from a request's target. The rest keeps its spelling. */
export function splitTarget(target = "/"): { token: string | undefined; rest: string } {
  const [path = "", query = ""] = target.split(/\?(.*)/s);
  const pairs = query.split("&");
  const given = pairs.find((pair) => pair.startsWith(`${TOKEN_PARAMETER}=`));
  if (given === undefined) return { token: undefined, rest: target };
  const others = pairs.filter((pair) => pair !== given).join("&");
  return { token: given.slice(TOKEN_PARAMETER.length + 1), rest: others ? `${path}?${others}` : path };
}

export function findCredential({ url, headers }: IncomingMessage, { isHttps }: PreviewHost): Credential | undefined {
  const { token } = splitTarget(url);
  if (token !== undefined) return { token, from: "link" };
  const header = headers[TOKEN_HEADER] ?? headers[TRAFFIC_TOKEN_HEADER];
  if (typeof header === "string") return { token: header, from: "header" };
  const cookies = parseCookie(headers.cookie ?? "");
  const cookie = cookies[SECURE_COOKIE] ?? (isHttps ? undefined : cookies[PLAIN_COOKIE]);
  return cookie === undefined ? undefined : { token: cookie, from: "cookie" };
}

/**
 * Whether a page of another origin made the request. A browser adds its cookie to those too, and `SameSite` would not stop
 * it: previews are one site, and they must work in another site's frame.
 */
export function isFromElsewhere({ host, origin, referer, "sec-fetch-site": site }: IncomingHttpHeaders): boolean {
  const isOther = (url: string) => !URL.canParse(url) || new URL(url).host !== host;
  if (origin !== undefined && origin !== "null") return isOther(origin);
  if (site !== undefined) return site !== "same-origin" && site !== "none";
  return origin !== undefined || (referer !== undefined && isOther(referer));
}

export function cookiesFor(value: string, expiresAt: number, { isHttps }: PreviewHost): string[] {
  const common = { value, path: "/", httpOnly: true, maxAge: Math.ceil((expiresAt - Date.now()) / 1000) };
  return [
    stringifySetCookie({ ...common, name: SECURE_COOKIE, secure: true, sameSite: "none", partitioned: true }),
    ...(isHttps ? [] : [stringifySetCookie({ ...common, name: PLAIN_COOKIE, sameSite: "lax" })]),
  ];
}

/** `Host` stays as it is, so that the program's absolute URLs and its checks of `Origin` work. */
export function headersForSandbox(headers: IncomingHttpHeaders, { isHttps }: PreviewHost): IncomingHttpHeaders {
  const cookies = headers.cookie?.split(/; */).filter((cookie) => !isOwnCookie(cookie)) ?? [];
  return {
    ...without(headers, [...HOP_BY_HOP_HEADERS, "cookie", "referer", TOKEN_HEADER, TRAFFIC_TOKEN_HEADER, PEER_HEADER]),
    ...(cookies.length > 0 && { cookie: cookies.join("; ") }),
    ...(headers.referer && { referer: splitTarget(headers.referer).rest }),
    "x-forwarded-host": headers.host,
    "x-forwarded-proto": isHttps ? "https" : "http",
  };
}

/** A program's cookies are held to its own host, so that none reaches another preview or the API. */
export function headersForVisitor(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const cookies = headers["set-cookie"]?.filter((cookie) => !isOwnCookie(cookie)) ?? [];
  return { ...headers, "set-cookie": cookies.map((cookie) => cookie.replace(/;\s*domain\s*=[^;]*/gi, "")) };
}
