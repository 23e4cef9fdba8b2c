import { isIP } from "node:net";
import { z } from "zod";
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
