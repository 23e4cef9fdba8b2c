import type { NetworkPolicy, ShownNetworkPolicy } from "../../protocol/containers.js";
import { ALL_DOMAINS, covers, type DomainRule, parseRule, parseRules } from "../../protocol/domains.js";
import { errors } from "../../protocol/errors.js";
import { randomHex } from "../../protocol/ids.js";
import { expandPresets } from "../../settings/domain-presets.js";
import type { Settings } from "../../settings/schema.js";

/** A network policy as it is stored: secrets are there by name, and never by value. */
export type NetworkConfig =
  | { type: "disabled" }
  | { type: "allowlist"; domains: string[]; secrets: { domain: string; name: string; placeholder: string }[] };

const LOCAL_NAMES = ["localhost", "127.0.0.1", "::1", "0.0.0.0", "sandbox"];

/** Holds a requested policy to the operator's bounds. A secret keeps its placeholder, which running programs hold. */
export function resolveNetwork(
  policy: NetworkPolicy | null | undefined,
  settings: Settings,
  previous?: NetworkConfig,
): NetworkConfig {
  if (!policy && settings.default_domains.length > 0)
    return { type: "allowlist", domains: withPresets(settings.default_domains, settings), secrets: [] };
  if (policy?.type !== "allowlist") return { type: "disabled" };

  const permitted = settings.allowed_domains && [...settings.allowed_domains, ...settings.default_domains];
  const domains = withPresets(policy.allowed_domains, settings);
  if (domains.includes(ALL_DOMAINS) && !settings.allow_all_domains)
    throw errors.invalid(
      "network_policy",
      "'*' is not allowed. Name the domains, or have the operator turn on the setting allow_all_domains.",
    );
  const beyond = permitted && findUncovered(domains, withPresets(permitted, settings));
  if (beyond) {
    throw errors.invalid(
      "network_policy",
      `The domain '${beyond}' is not allowed. The setting allowed_domains permits: ${permitted.join(", ") || "none"}.`,
    );
  }
  const given = policy.domain_secrets ?? [];
  const stray = findUncovered(
    given.map(({ domain }) => domain),
    [...policy.allowed_domains, ...domains],
  );
  if (stray)
    throw errors.invalid(
      "network_policy",
      `A secret is for '${stray}', which is not in 'allowed_domains'. Add it there.`,
    );

  const placeholders = new Map(
    previous?.type === "allowlist" ? previous.secrets.map(({ name, placeholder }) => [name, placeholder]) : [],
  );
  const secrets = given.map(({ domain, name }) => {
    const placeholder = placeholders.get(name) ?? `placeholder_${randomHex(24)}`;
    placeholders.set(name, placeholder);
    return { domain, name, placeholder };
  });
  return { type: "allowlist", domains, secrets };
}

/** A name such as `npm` is a preset, unless the operator has an internal host of that name. */
const withPresets = (names: string[], settings: Settings): string[] =>
  names.flatMap((name) => (isInternal(name, settings) ? name : expandPresets([name])));

const isInternal = (name: string, { internal_hosts }: Settings): boolean =>
  internal_hosts.some(({ rule }) => rule.host === name.toLowerCase());

const findUncovered = (wanted: string[], allowed: string[]): string | undefined =>
  wanted.find((domain) => domain === ALL_DOMAINS || !covers(parseRules(allowed), parseRule(domain) as DomainRule));

/** A name with no dot is no public host, so it is most likely a misspelt preset. */
export const findUnknownPresets = (network: NetworkConfig, settings: Settings): string[] =>
  network.type === "allowlist"
    ? network.domains.filter((name) => /^[\w-]+$/.test(name) && !isInternal(name, settings))
    : [];

export const showNetwork = (network: NetworkConfig): ShownNetworkPolicy =>
  network.type === "allowlist" ? { type: "allowlist", allowed_domains: network.domains } : network;

/** The variables that a policy adds to each command's, beside those for the proxy itself. */
export function networkVariables(network: NetworkConfig, linkNames: string[] = []): Record<string, string> {
  if (network.type === "disabled") return {};
  const named = parseRules(network.domains).map(({ host }) => host);
  const no_proxy = [...LOCAL_NAMES.filter((name) => !named.includes(name)), ...linkNames].join(",");
  return {
    no_proxy,
    NO_PROXY: no_proxy,
    ...Object.fromEntries(network.secrets.map(({ name, placeholder }) => [name, placeholder])),
  };
}
