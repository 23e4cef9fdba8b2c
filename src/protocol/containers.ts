import * as z from "zod";
import { lenient, metadata, objectId, pageQuery, plainText, sizeText } from "./common.js";
import { allowedDomain, domainRule } from "./domains.js";
import { linksOption, serviceOption } from "./service.js";
import { warning } from "./warnings.js";

const ID_OR_NAME = "(\\d{1,9}|[A-Za-z_][\\w.-]{0,63})";

export const containerUser = z
  .string()
  .regex(
    new RegExp(`^${ID_OR_NAME}(:${ID_OR_NAME})?$`),
    "expected oai, root, image, or a name or number as user[:group]",
  );

export const shellMode = z.enum(["stateless", "persistent"]);

export const onIdle = z.enum(["park", "expire"]);

export const sessionKey = plainText.min(1).max(256);

const variableName = z
  .string()
  .regex(
    /^[A-Za-z_][\w.-]*$/,
    "a variable's name starts with a letter or _, and may also hold digits, dots and hyphens",
  );

export const environmentVariables = z.record(
  variableName,
  plainText.refine((value) => Buffer.byteLength(value) <= 100_000, "a variable holds at most 100,000 bytes"),
);

const domainSecret = z.object({
  domain: domainRule,
  name: variableName,
  value: z
    .string()
    .max(8192)
    .regex(/^[\x20-\x7e]+$/, "a secret is one line of ASCII, as it goes in a header"),
});

const disabled = z.object({ type: z.literal("disabled") });
const allowlist = z.object({ type: z.literal("allowlist"), allowed_domains: z.array(allowedDomain).min(1).max(1000) });

const networkPolicy = z.discriminatedUnion("type", [
  disabled,
  allowlist.extend({
    domain_secrets: z
      .array(domainSecret)
      .max(100)
      .refine(
        (secrets) => secrets.map(({ value }) => value).join("").length <= 16_384,
        "a container's secrets hold at most 16,384 characters in all",
      )
      .nullish(),
  }),
]);
export type NetworkPolicy = z.infer<typeof networkPolicy>;

const shownNetworkPolicy = z.discriminatedUnion("type", [disabled, allowlist]);
export type ShownNetworkPolicy = z.infer<typeof shownNetworkPolicy>;

const skillAttachment = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("skill_reference"),
    skill_id: objectId,
    version: z.union([objectId, z.int().positive()]).nullish(),
  }),
  z.object({
    type: z.literal("inline"),
    name: plainText.min(1),
    description: z.string(),
    source: z.object({
      type: z.literal("base64"),
      media_type: z.literal("application/zip").optional(),
      data: z.string().max(70_254_592),
    }),
  }),
]);
export type SkillAttachment = z.infer<typeof skillAttachment>;

/** What both `POST /containers` and `container_auto` can ask for. */
export const containerOptions = z.object({
  file_ids: z.array(objectId).max(50).nullish(),
  skills: z.array(skillAttachment).max(200).nullish(),
  memory_limit: sizeText.nullish(),
  network_policy: networkPolicy.nullish(),
  expires_after: z.object({ anchor: z.literal("last_active_at").optional(), minutes: z.number().positive() }).nullish(),
  shell_mode: shellMode.nullish(),
  image: plainText.min(1).max(512).nullish(),
  user: containerUser.nullish(),
  cpus: z.number().min(0.01).nullish(),
  env: environmentVariables.nullish(),
  snapshot_id: objectId.nullish(),
  service: serviceOption.nullish(),
  links: linksOption.nullish(),
  on_idle: lenient(onIdle),
  metadata: lenient(metadata),
});
export type ContainerOptions = z.infer<typeof containerOptions>;

export const autoContainerOptions = containerOptions.extend({ session: lenient(sessionKey) });
export type AutoContainerOptions = z.infer<typeof autoContainerOptions>;

export const updateContainerRequest = containerOptions
  .pick({ network_policy: true, memory_limit: true, cpus: true, env: true, expires_after: true })
  .extend({ on_idle: onIdle.nullish(), metadata: metadata.nullish() })
  .strict();
export type ContainerChanges = z.infer<typeof updateContainerRequest>;

export const createContainerRequest = containerOptions.extend({
  name: plainText.max(256),
  session: lenient(z.null("Only an automatic container takes a session key")),
});
export type CreateContainerRequest = z.infer<typeof createContainerRequest>;

export const listContainersQuery = pageQuery.extend({
  name: plainText.optional(),
  /** `running` includes the parked ones, as a container's own `status` does. */
  status: z.enum(["running", "parked"]).optional(),
  // A release ignored these two, so a malformed one cannot be an error. It becomes null, which matches nothing.
  session: z.string().nullish().catch(null),
  metadata: z.record(z.string(), z.string()).nullish().catch(null),
});
export type ListContainersQuery = z.infer<typeof listContainersQuery>;

export const container = z.object({
  id: z.string(),
  object: z.literal("container"),
  name: z.string(),
  status: z.enum(["running", "expired"]),
  created_at: z.int(),
  last_active_at: z.int(),
  expires_after: z.object({ anchor: z.literal("last_active_at"), minutes: z.number() }),
  memory_limit: z.string(),
  network_policy: shownNetworkPolicy,
  user: containerUser,
  shell_mode: shellMode,
  image: z.string(),
  cpus: z.number(),
  on_idle: onIdle,
  metadata,
  session: z.string().optional(),
  /** Only while it is parked: when it expires unless it is used, and the disk that it takes. */
  parked_until: z.int().optional(),
  parked_bytes: z.int().optional(),
  warnings: z.array(warning).optional(),
});
export type Container = z.infer<typeof container>;

export const containerUsage = z.object({
  object: z.literal("container.usage"),
  measured_at_ms: z.int(),
  running_commands: z.int(),
  /** In all, since its sandbox started. */
  cpu_seconds: z.number().nullable(),
  /** Without the cache of files that are not in use. */
  memory_bytes: z.number().nullable(),
  memory_limit_bytes: z.number(),
  processes: z.number().nullable(),
});
export type ContainerUsage = z.infer<typeof containerUsage>;

/** What the image would run by itself. */
export const containerImage = z.object({
  object: z.literal("container.image"),
  entrypoint: z.array(z.string()),
  cmd: z.array(z.string()),
  user: z.string(),
  workdir: z.string(),
  healthcheck: z.array(z.string()).nullable(),
});
export type ContainerImage = z.infer<typeof containerImage>;

/** A host that the proxy has refused. `fix` names the list that would have to hold it, if any would do. */
const refusal = z.object({
  host: z.string(),
  reason: z.string(),
  fix: z.enum(["allowed_domains", "internal_hosts"]).nullable(),
});
export type Refusal = z.infer<typeof refusal>;

/** Begins the note with which a command is told of a refusal. */
export const REFUSAL_NOTE = "A connection was refused:";

export const refusalList = z.object({ object: z.literal("list"), data: z.array(refusal) });
