import type { Container, CreateContainerRequest } from "../protocol/containers.js";
import { expandPresets } from "../settings/domain-presets.js";
import { ShellyardError } from "./error.js";
import type { BoxFile } from "./files/pack-path.js";
import type { Readiness } from "./services/conditions.js";
import type { Abortable } from "./transport.js";
import type { OptionNames } from "./unknown-options.js";

/** What a link needs of a `Box`. A port such as "5433:5432" is reached under the first number. */
interface LinkTarget {
  id: string;
  ports: readonly (number | `${number}:${number}`)[];
}

export interface BoxOptions extends Abortable {
  image?: string | undefined;
  name?: string | undefined;
  /** Such as "512m" or "4g". */
  memory?: string | undefined;
  cpus?: number | undefined;
  /** "oai", "root", "uid[:gid]", a user of the image, or "image" for its USER. */
  user?: string | undefined;
  env?: Record<string, string> | undefined;
  /** Domains that can be reached, presets such as "npm", or "*" for all public hosts. */
  allow?: readonly string[] | undefined;
  /** The sandbox sees a placeholder in the variable `name`, and only `domain` sees the value. */
  secrets?: { domain: string; name: string; value: string }[] | undefined;
  shellMode?: "stateless" | "persistent" | undefined;
  /** A snapshot, or its id, whose files the box starts with. */
  snapshot?: string | { id: string } | undefined;
  /** Files that it has before its service starts. */
  files?: readonly BoxFile[] | undefined;
  /** Runs the image's own entrypoint. `command` replaces its CMD. */
  service?: boolean | { command?: string[] | undefined } | undefined;
  /** What boxes that link to this one can reach. */
  ports?: readonly number[] | undefined;
  /** Other boxes, by the host name under which this one reaches their `ports`. */
  links?: Record<string, LinkTarget> | undefined;
  /** What `create` waits for. For a service, the default is its `ports`. */
  waitFor?: Readiness | undefined;
}

export const BOX_OPTIONS: OptionNames<BoxOptions> = {
  image: true,
  name: true,
  memory: true,
  cpus: true,
  user: true,
  env: true,
  allow: true,
  secrets: true,
  shellMode: true,
  snapshot: true,
  files: true,
  service: true,
  ports: true,
  links: true,
  waitFor: true,
  signal: true,
};

/**
 * The first release's server knows no presets, so these are expanded here. The server expands the newer ones, so that an
 * internal host of the same name can take precedence.
 */
const FIRST_PRESETS = /^(npm|pypi|apt)$/i;

/** `serviceFiles` is the snapshot that holds the `files` of a service. */
export function toCreateRequest(options: BoxOptions, serviceFiles?: string): CreateContainerRequest {
  const { name = "throwaway", image, memory, cpus, user, env, allow, secrets, snapshot, service, links } = options;
  const names = [...(allow ?? []), ...(secrets ?? []).map(({ domain }) => domain)];
  const domains = [...new Set(names.flatMap((each) => (FIRST_PRESETS.test(each) ? expandPresets([each]) : each)))];
  return {
    name,
    image,
    cpus,
    user,
    env,
    service: serviceFiles ? { ...(service !== true && service), snapshot_id: serviceFiles } : service,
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
