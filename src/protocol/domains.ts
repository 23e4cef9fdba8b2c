import { isIPv4, isIPv6 } from "node:net";
import { domainToASCII } from "node:url";
import * as z from "zod";

/** A host in its one spelling: lower case, with no final dot and no brackets. Only this value is checked, and dialled. */
export interface Target {
  host: string;
  port: number;
}

/** `example.com`, `*.example.com` for all names below it, and either with `:port`. */
export interface DomainRule {
  host: string;
  wildcard: boolean;
  /** Absent for 80 and 443. */
  port: number | undefined;
}

const DEFAULT_PORTS = [80, 443];
/** No domain is nearly this long, and the patterns below are slow on a text that is. */
const MAX_RULE_LENGTH = 1024;
const NAME = /^(?=.{1,253}$)([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$/;

/** Resolvers read `0x7f.1` and `2130706433` as addresses, so no name may end in a number. */
const ENDS_IN_NUMBER = /(^|\.)(\d+|0x[0-9a-f]*)$/;

function parseHostAndPort(text: string): { host: string; port: number | undefined } | undefined {
  const [, bracketed, bare, digits] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::([1-9]\d{0,4}))?$/i.exec(text) ?? [];
  const port = digits === undefined ? undefined : Number(digits);
  if ((port ?? 0) > 65_535) return undefined;
  if (bracketed)
    return isIPv6(bracketed) ? { host: new URL(`http://[${bracketed}]`).hostname.slice(1, -1), port } : undefined;
  const host = bare?.toLowerCase().replace(/\.$/, "") ?? "";
  return isIPv4(host) || (NAME.test(host) && !ENDS_IN_NUMBER.test(host)) ? { host, port } : undefined;
}

/** Gives nothing for any text that is not plainly a host and a port. */
export function parseTarget(authority: string, defaultPort?: number): Target | undefined {
  const { host, port = defaultPort } = parseHostAndPort(authority) ?? {};
  return host && port ? { host, port } : undefined;
}

export function parseRule(text: string): DomainRule | undefined {
  if (text.length > MAX_RULE_LENGTH) return undefined;
  const wildcard = text.startsWith("*.");
  const ascii = text
    .slice(wildcard ? 2 : 0)
    .replace(/^[\p{L}\p{M}\p{N}.-]*[^\p{ASCII}][\p{L}\p{M}\p{N}.-]*/u, (name) => domainToASCII(name));
  const parsed = parseHostAndPort(ascii);
  return parsed && !(wildcard && (isIPv4(parsed.host) || isIPv6(parsed.host))) ? { ...parsed, wildcard } : undefined;
}

export const parseRules = (texts: readonly string[]): DomainRule[] => texts.flatMap((text) => parseRule(text) ?? []);

const EXPECTED = "expected a domain such as example.com, *.example.com or example.com:8443, with no scheme or path";

export const domainRule = z.string().refine(parseRule, EXPECTED);

/** In a container's allowlist, this stands for every port of every host on the public internet. It is no rule. */
export const ALL_DOMAINS = "*";

export const allowedDomain = z.string().refine((text) => text === ALL_DOMAINS || parseRule(text), EXPECTED);

export const portsOf = ({ port }: DomainRule): number[] => (port ? [port] : DEFAULT_PORTS);

export const matches = (rule: DomainRule, { host, port }: Target): boolean =>
  portsOf(rule).includes(port) && (rule.wildcard ? host.endsWith(`.${rule.host}`) : host === rule.host);

/** Whether the rules, between them, allow all that `inner` does. */
export const covers = (rules: DomainRule[], inner: DomainRule): boolean =>
  portsOf(inner).every((port) =>
    rules.some((rule) => matches(rule, { host: inner.wildcard ? `*.${inner.host}` : inner.host, port })),
  );

export const formatTarget = ({ host, port }: Target): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;
