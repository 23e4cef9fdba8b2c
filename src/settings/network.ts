import { isIP } from "node:net";
import * as z from "zod";
import { parseRule } from "../protocol/domains.js";
import { text } from "./values.js";

/** `mirror.corp:8443`, or `mirror.corp:8443=10.0.0.5` to give the address and skip DNS. */
export const internalHost = text.transform((entry, context) => {
  const [name = "", address] = entry.split("=");
  const rule = parseRule(name);
  if (rule && (address === undefined || isIP(address))) return { rule, address };
  context.addIssue("expected a host such as mirror.corp, mirror.corp:8443 or mirror.corp=10.0.0.5");
  return z.NEVER;
});

export const proxyUrl = text.pipe(
  z.url({ protocol: /^https?$/, error: "expected a URL such as http://proxy.corp:3128" }),
);

/** Becomes an origin. It is https unless it says otherwise, or is below localhost, where no certificate is to be had. */
export const previewDomain = z
  .string()
  .trim()
  .regex(/^(https?:\/\/)?([\w-]+\.)*[a-z][\w-]*(:\d{1,5})?\/?$/i, {
    error: "expected a domain such as preview.example.com, with no * and no path",
    abort: true,
  })
  .transform((text) => {
    const scheme = /(^|\.)localhost(:\d+)?\/?$/i.test(text) ? "http://" : "https://";
    return text.includes("://") ? text : scheme + text;
  })
  .refine((url) => URL.canParse(url), "expected a port up to 65535");
