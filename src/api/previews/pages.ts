import type { ServerResponse } from "node:http";
import type { ApiError } from "../../protocol/errors.js";

/** What the gateway itself answers a visitor. None of it contains anything from the request, but for one header. */

const HEADERS = { "cache-control": "no-store", "referrer-policy": "no-referrer", "x-content-type-options": "nosniff" };
const HTML = "text/html; charset=utf-8";

const ANOTHER_SITE = `<!doctype html><meta name="color-scheme" content="light dark"><title>Preview</title>
<p>Another site has sent you to this preview. <a href="">Continue</a> if you expected that.</p>`;

/**
 * Turns a link into a cookie, and takes the token out of the address. A redirect would pass on that the visit began at
 * another site, so such a visitor gets a page that moves on by itself.
 */
export function setCookieAndRedirect(
  response: ServerResponse,
  cookies: string[],
  target: string,
  isFromElsewhere: boolean,
) {
  // Two slashes would name another host.
  const location = `/${target.replace(/^[/\\]+/, "")}`;
  const headers = { ...HEADERS, "set-cookie": cookies };
  if (isFromElsewhere)
    response.writeHead(200, { ...headers, "content-type": HTML, refresh: `0; url=${location}` }).end("<!doctype html>");
  else response.writeHead(302, { ...headers, location }).end();
}

/** Lets a person follow a link from another site, with a click that no page can make or frame. */
export function sendCrossSitePrompt(response: ServerResponse): void {
  const policy = "default-src 'none'; frame-ancestors 'none'";
  response.writeHead(403, { ...HEADERS, "content-type": HTML, "content-security-policy": policy }).end(ANOTHER_SITE);
}

export function sendError(response: ServerResponse, error: ApiError, isForPerson: boolean): void {
  const type = isForPerson ? "text/plain" : "application/json";
  response
    .writeHead(error.status, { ...HEADERS, "content-type": `${type}; charset=utf-8` })
    .end(isForPerson ? `${error.message}\n` : JSON.stringify({ error: error.body }));
}
