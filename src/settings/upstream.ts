import * as z from "zod";
import { proxyUrl } from "./network.js";

export const upstreamUrl = z.url({ protocol: /^https?$/, error: "expected a URL such as http://127.0.0.1:11434/v1" });

export const upstreamApi = z.enum(["chat", "responses"]);

// YAML reads an unquoted 1234 or true as a number or a boolean.
const text = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
  z.string().trim().min(1),
);
const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "expected the name of an HTTP header");
const namePatterns = z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(text));

/** One entry of the `upstreams` list. */
export const upstreamSettings = z
  .strictObject({
    name: text,
    url: upstreamUrl,
    api: upstreamApi.default("chat"),
    proxy: proxyUrl.optional(),
    key: text.optional(),
    /** The environment variable that holds the key. */
    key_env: text.optional(),
    /** The header that takes the bare key, in place of `Authorization: Bearer`. */
    key_header: headerName.optional(),
    headers: z.record(headerName, text).default({}),
    query: z.record(z.string(), text).default({}),
    /** Names, or patterns with `*`. An entry with neither `models` nor `aliases` takes every name. */
    models: namePatterns.optional(),
    /** From the name that clients send to the one that the upstream knows. */
    aliases: z.record(z.string().min(1), text).default({}),
    /** Offer the Responses API's own shell tool in place of a function. */
    native_shell: z.boolean().default(false),
    context_window: z.int().positive().optional(),
  })
  .refine((entry) => !(entry.key && entry.key_env), { path: ["key_env"], error: "give key or key_env, not both" })
  .refine((entry) => !entry.native_shell || entry.api === "responses", {
    path: ["native_shell"],
    error: "needs 'api: responses'",
  })
  .refine((entry) => ![...(entry.models ?? []), ...Object.keys(entry.aliases)].includes("literal"), {
    error: "'literal' is the built-in model, and cannot be routed",
  });
export type UpstreamSettings = z.infer<typeof upstreamSettings>;
