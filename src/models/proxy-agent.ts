import type { Agent } from "node:http";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";

/** Returns the agent that reaches an upstream through its proxy, if it has one. `HTTPS_PROXY` is never read. */
export function proxyAgent(upstreamUrl: string, proxyUrl: string | undefined): Agent | undefined {
  if (!proxyUrl) return undefined;
  const options = { keepAlive: true };
  // Proxies seldom tunnel to port 80, so plain requests are sent to them whole.
  return upstreamUrl.startsWith("https:")
    ? new HttpsProxyAgent(proxyUrl, options)
    : new HttpProxyAgent(proxyUrl, options);
}
