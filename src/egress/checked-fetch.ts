import { parseTarget } from "../protocol/domains.js";
import { ApiError } from "../protocol/errors.js";
import type { Dialer } from "./dialer.js";
import { refusal } from "./refusal.js";

/** A `fetch` for URLs that callers name. It follows no redirects, and each connection goes through the dialer. */
export function checkedFetch(dialer: Dialer): typeof fetch {
  let client: ReturnType<typeof createClient> | undefined;
  return async (input, init) => {
    client ??= createClient(dialer);
    const { send, dispatcher } = await client;
    try {
      return await send(input, { ...init, redirect: "manual", dispatcher } as RequestInit);
    } catch (error) {
      throw error instanceof Error && error.cause instanceof ApiError ? error.cause : error;
    }
  };
}

/** Loaded on first use, since few servers need it. */
async function createClient(dialer: Dialer) {
  // In the bundle, a CommonJS package has only its default export.
  const { default: undici } = await import("undici");
  const dispatcher: unknown = new undici.Agent({
    connect({ host = "", protocol }, done) {
      const isSecure = protocol === "https:";
      const target = parseTarget(host, isSecure ? 443 : 80);
      if (!target) return done(refusal(`'${host}' is not a valid host name.`), null);
      (isSecure ? dialer.connectTls(target) : dialer.connect(target)).then(
        (socket) => done(null, socket),
        (error) => done(error, null),
      );
    },
  });
  return { send: undici.fetch as unknown as typeof fetch, dispatcher };
}
