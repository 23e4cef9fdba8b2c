import type { Container, CreateContainerRequest } from "../protocol/containers.js";
import { expandPresets } from "../settings/domain-presets.js";
import { ShellyardError } from "./error.js";
import type { Abortable } from "./transport.js";
import type { Readiness } from "./wait.js";

/** What a link needs of a `Box`. */
interface LinkTarget {
  id: string;
  ports: readonly number[];
}

export interface BoxOptions extends Abortable {
  image?: string | undefined;
  name?: string | undefined;
  /** Such as "512m" or "4g". */
  memory?: string | undefined;
  cpus?: number | undefined;
  /** "oai", "root", or "uid[:gid]". */
  user?: string | undefined;
  env?: Record<string, string> | undefined;
  /** Domains that can be reached, or the presets "npm", "pypi" and "apt". */
  allow?: readonly string[] | undefined;
  /** The sandbox sees a placeholder in the variable `name`, and only `domain` sees the value. */
  secrets?: { domain: string; name: string; value: string }[] | undefined;
  shellMode?: "stateless" | "persistent" | undefined;
  /** A snapshot, or its id, whose files the box starts with. */
  snapshot?: string | { id: string } | undefined;
  /** Runs the image's own entrypoint. `command` replaces its CMD. */
  service?: boolean | { command?: string[] | undefined } | undefined;
  /** What boxes that link to this one can reach. */
  ports?: readonly number[] | undefined;
  /** Other boxes, by the host name under which this one reaches their `ports`. */
  links?: Record<string, LinkTarget> | undefined;
  /** What `create` waits for. For a service, the default is its `ports`. */
  waitFor?: Readiness | undefined;
}

export function toCreateRequest(options: BoxOptions): CreateContainerRequest {
  const { name = "throwaway", image, memory, cpus, user, env, allow, secrets, snapshot, service, links } = options;
  const domains = expandPresets([...(allow ?? []), ...(secrets ?? []).map(({ domain }) => domain)]);
  return {
    name,
    image,
    cpus,
    user,
    env,
    service,
    memory_limit: memory,
    shell_mode: options.shellMode,
    snapshot_id: typeof snapshot === "object" ? snapshot.id : snapshot,
    network_policy:
      domains.length > 0
        ? { type: "allowlist", allowed_domains: domains, domain_secrets: secrets }
        : allow && { type: "disabled" },
    links: links && Object.entries(links).map(toLink),
  };
}

/** The options that a container shows. Its variables, secrets, service and links are not among them. */
export const toBoxOptions = ({
  image,
  memory_limit,
  cpus,
  user,
  shell_mode,
  network_policy,
}: Container): BoxOptions => ({
  image,
  cpus,
  user,
  memory: memory_limit,
  shellMode: shell_mode,
  allow: network_policy.type === "allowlist" ? network_policy.allowed_domains : [],
});

function toLink([name, { id, ports }]: [string, LinkTarget]) {
  if (ports?.length) return { name, container_id: id, ports: [...ports] };
  throw new ShellyardError(
    `The link '${name}' has no ports. Create that box with 'ports', such as [5432].`,
    "no_ports",
  );
}
