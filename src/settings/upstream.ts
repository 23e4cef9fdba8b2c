import { z } from "zod";

export const upstreamUrl = z.url({ protocol: /^https?$/, error: "expected a URL such as http://127.0.0.1:11434/v1" });

export const upstreamApi = z.enum(["chat", "responses"]);

/** One entry of the `upstreams` list. */
export const upstreamSettings = z.strictObject({
  name: z.string().min(1),
  url: upstreamUrl,
  key: z.string().optional(),
  api: upstreamApi.default("chat"),
});
export type UpstreamSettings = z.infer<typeof upstreamSettings>;
