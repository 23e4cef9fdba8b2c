import { resolve } from "node:path";
import envPaths from "env-paths";
import * as z from "zod";
import { onIdle, shellMode } from "../protocol/containers.js";
import { domainRule } from "../protocol/domains.js";
import { isObject } from "../util/json.js";
import { compactionSettings } from "./compaction.js";
import { internalHost, previewDomain, proxyUrl } from "./network.js";
import { policySettings } from "./policy.js";
import { upstreamApi, upstreamSettings, upstreamUrl } from "./upstream.js";
import { listOf, positive, size, text, whole, yesOrNo } from "./values.js";

const mcpServerUrl = z
  .url({ protocol: /^https?$/, error: "expected an http or https URL", abort: true })
  .refine(
    (url) => !new URL(url).username && !new URL(url).password,
    "put credentials in the tool's headers, not the URL",
  )
  .transform((url) => new URL(url).href);

const templateEntry = text
  .regex(/^[^=\s]+=\S+$/, "expected NAME=IMAGE, such as my-agent=acme/agent:1")
  .transform((entry) => entry.split(/=(.*)/s, 2));

/** The file can hold a table, and a flag or a variable only a list. */
const e2bTemplates = z.preprocess(
  (value) => (isObject(value) ? Object.entries(value).map((pair) => pair.join("=")) : value),
  listOf(templateEntry).transform((pairs): Record<string, string> => Object.fromEntries(pairs)),
);

/** Each key is also a flag (`--pool-size`) and a variable (`SHELLYARD_POOL_SIZE`). */
export const settingsSchema = z.strictObject({
  host: text.default("127.0.0.1").describe("address to listen on"),
  port: whole(0, 65535).default(8787).describe("port to listen on"),
  api_key: text.optional().describe("the key that clients send; made on first start if absent"),
  data_dir: text
    .prefault(envPaths("shellyard", { suffix: "" }).data)
    .transform((dir) => resolve(dir))
    .describe("folder for the database and files"),
  database_url: text
    .pipe(
      z.url({ protocol: /^postgres(ql)?$/, error: "expected a URL such as postgres://user:password@host/shellyard" }),
    )
    .optional()
    .describe("PostgreSQL database, which several servers can share; SQLite in the data folder if absent"),
  advertise_url: text
    .pipe(z.url({ protocol: /^http$/, error: "expected a URL such as http://10.0.0.5:8787" }))
    .optional()
    .describe("where the other servers reach this one; its own address and port if absent"),
  lease_ms: whole(500).default(15_000).describe("silence after which the other servers take over from one"),
  drain_ms: whole(0).default(3000).describe("time that a stopping server gives to the requests under way"),
  log_level: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe("least level that is logged"),
  retention_days: positive
    .default(30)
    .describe("how long responses, approvals, the turn log and expired containers' records are kept"),
  conversation_retention_days: positive
    .optional()
    .describe("how long a conversation is kept after it last changed; for ever if absent"),
  turn_log_size: size.prefault("64m").describe("size at which the turn log starts a new file"),

  upstream_url: text.pipe(upstreamUrl).optional().describe("base URL of the model server, ending in /v1"),
  upstream_key: text.optional().describe("the model server's key"),
  upstream_api: upstreamApi.default("chat").describe("the API that the model server speaks"),
  upstream_timeout_ms: whole(1)
    .default(600_000)
    .describe("longest time in which a model server sends no part of an answer"),
  upstream_step_timeout_ms: whole(1).default(21_600_000).describe("time for one whole answer of a model server"),
  upstream_proxy: proxyUrl.optional().describe("HTTP proxy through which upstream_url is reached"),
  upstream_retries: whole(0, 10).default(2).describe("retries of a model call that fails; 0 turns off all retries"),
  upstream_outage_ms: whole(0)
    .default(20_000)
    .describe("how long a response waits for a model server that is down or busy"),
  background_outage_ms: whole(0).default(600_000).describe("the same for a background response"),
  upstreams: z.array(upstreamSettings).default([]),
  model: text.optional().describe("the model that the demo, the snippet and doctor use"),

  context_window: whole(1000).optional().describe("tokens that every model can hold; asked of the upstream if absent"),
  compaction: compactionSettings,
  missing_tools: z
    .enum(["warn", "refuse"])
    .default("warn")
    .describe("what a request gets for a hosted tool that Shellyard lacks, such as web_search"),
  max_pictures: whole(0).default(8).describe("plots and viewed images that the model is shown at once; 0 for none"),
  describe_environment: yesOrNo.default(true).describe("tell the model of the sandbox's system, tools and limits"),
  probe_tools: listOf(text.regex(/^\w[\w.+-]*$/, "expected the name of a program"))
    .default(["git", "curl", "jq", "python", "pip", "node", "npm", "java", "php", "ruby", "go", "gcc", "make"])
    .describe("programs whose versions the model is told"),

  approval: z.enum(["never", "client", "operator"]).default("never").describe("who approves commands"),
  approval_timeout_ms: whole(1).default(540_000).describe("how long a call waits for an operator"),
  policy: policySettings.prefault({}),
  redact_output: yesOrNo.default(false).describe("mask secrets in output on its way to the model"),
  rate_limit: whole(1).optional().describe("requests a minute for each key; unlimited if absent"),
  quota_containers: whole(0).optional().describe("running containers for each tenant; unlimited if absent"),
  quota_memory: size.optional().describe("sum of each tenant's containers' memory limits; unlimited if absent"),

  quota_storage: size.optional().describe("sum of each tenant's Files, Skills and snapshots; unlimited if absent"),
  mcp_servers: listOf(mcpServerUrl).default([]).describe("URLs of the MCP servers that a request's mcp tool may name"),
  mcp_timeout_ms: whole(1).default(120_000).describe("time for one call of an MCP server's tool"),

  allowed_hosts: listOf(domainRule)
    .default([])
    .describe("names by which clients may reach this server, beside localhost and addresses"),
  preview_domain: previewDomain
    .optional()
    .describe("domain below which previews have their names; localhost if absent"),
  allowed_domains: listOf(domainRule).optional().describe("domains that a network_policy may name; any if absent"),
  allow_all_domains: yesOrNo.default(false).describe("let a network_policy name *, for all public hosts"),
  default_domains: listOf(domainRule).default([]).describe("allowlist of a container that asks for no network_policy"),
  internal_hosts: listOf(internalHost)
    .default([])
    .describe("hosts that may be reached although their addresses are private"),
  outbound_proxy: proxyUrl.optional().describe("HTTP proxy for traffic of sandboxes, file_url and MCP"),
  outbound_proxy_resolves: yesOrNo
    .default(false)
    .describe("leave names to the outbound proxy, and with them the check of addresses"),
  outbound_ca: text.optional().describe("PEM file of certificates that the server and sandboxes also trust"),
  root: z.enum(["never", "allowed", "always"]).default("never").describe("whether commands run as root"),
  gvisor: yesOrNo.default(false).describe("run sandboxes under gVisor, the engine's runtime runsc"),
  accept_missing_limits: yesOrNo
    .default(false)
    .describe("serve on an engine that drops a memory, CPU or process limit"),
  direct_socket: yesOrNo
    .default(true)
    .describe("bypass an engine on this machine, through a socket shared with each sandbox"),

  runtime: z.enum(["docker", "kubernetes"]).default("docker").describe("what runs the sandboxes"),
  kubeconfig: text.optional().describe("Kubernetes: the cluster's file; found as kubectl finds it if absent"),
  namespace: text
    .regex(/^[a-z0-9][a-z0-9-]*$/, "expected the name of a namespace")
    .default("shellyard-sandboxes")
    .describe("Kubernetes: the namespace of the sandboxes"),
  runtime_class: text.optional().describe("Kubernetes: the sandboxes' RuntimeClass, such as gvisor"),
  image_registry: text.optional().describe("Kubernetes: where the shellyard/* images have been pushed"),
  image_platform: z
    .enum(["linux/amd64", "linux/arm64"])
    .optional()
    .describe("Kubernetes: the platform that the shellyard/* images are built for, and whose nodes run them"),
  pod_memory_request: size.prefault("128m").describe("Kubernetes: memory that the scheduler sets aside for a sandbox"),
  pod_cpu_request: positive.default(0.05).describe("Kubernetes: CPUs that the scheduler sets aside for a sandbox"),
  pod_disk_request: size.prefault("256m").describe("Kubernetes: disk that the scheduler sets aside for a sandbox"),
  pod_start_timeout_ms: whole(1)
    .default(120_000)
    .describe("Kubernetes: time for a pod to be placed, pulled and started"),
  accept_open_network: yesOrNo
    .default(false)
    .describe("Kubernetes: serve without checking that the NetworkPolicy is enforced"),
  build_network: text.optional().describe("Docker network for building shellyard/* images"),
  image: text.default("shellyard/base").describe("default image"),
  allowed_images: listOf(text)
    .default(["shellyard/base", "shellyard/data", "shellyard/full"])
    .describe("other images that a request may name; * for any"),
  e2b_templates: e2bTemplates.optional().describe("E2B's templates beside base and code-interpreter-v1, as NAME=IMAGE"),
  e2b_public_ports: yesOrNo.default(false).describe("let the ports of E2B's sandboxes be reached without a token"),
  pool_size: whole(0, 1000).default(2).describe("sandboxes kept started and unused, of each pooled image"),
  pool_images: listOf(text).default([]).describe("images that are kept warm beside the default one"),
  max_pool_size: whole(0, 1000).optional().describe("how far a burst may grow each pool; 4 times pool_size if absent"),
  pool_cooldown_ms: whole(1).default(60_000).describe("calm time after which a pool gives back half of its growth"),
  sweep_interval_ms: whole(10).default(5000).describe("how often deadlines and leftovers are checked"),

  shell_mode: shellMode.default("stateless").describe("default shell mode"),
  memory: size.prefault("1g").describe("default memory of a container"),
  cpus: positive.default(1).describe("default CPUs of a container"),
  idle_minutes: positive.default(20).describe("default idle time after which a container is parked or expires"),
  on_idle: onIdle.optional().describe("what becomes of an idle container; if absent, only automatic ones are parked"),
  park_days: positive.default(7).describe("how long a parked container is kept after its last use"),
  command_timeout_ms: whole(1).default(120_000).describe("default time for one command"),
  output_length: whole(1).default(65_536).describe("default characters kept of one command's output"),

  max_memory: size.optional().describe("most memory that a request may ask; the engine's if absent"),
  max_cpus: positive.optional().describe("most CPUs that a request may ask; the engine's if absent"),
  max_idle_minutes: positive
    .pipe(z.number().max(34_560))
    .default(10_080)
    .describe("longest idle time that a request may ask"),
  max_command_timeout_ms: whole(1, 1e9).default(3_600_000).describe("longest command time that a request may ask"),
  max_output_length: whole(1, 2 ** 25)
    .default(10_485_760)
    .describe("most output that a request may ask"),
  max_processes: whole(32).default(512).describe("processes and threads in a container"),
  max_background_processes: whole(0, 500).default(32).describe("processes that the API keeps for a container"),
  max_disk: size.prefault("4g").describe("disk that a container may write"),
  max_command_size: size.prefault("1m").describe("text of one command"),
  max_commands: whole(1).default(100).describe("commands in one call"),
  max_steps: whole(1).default(100).describe("model steps in one response, unless it asks for fewer"),
  max_body_size: size.prefault("100m").describe("a JSON request body"),
  max_reply_size: size.prefault("16m").describe("text, reasoning and calls in one answer of a model"),
  max_response_size: size.prefault("64m").describe("all output of one response"),
  max_history_size: size
    .prefault("100m")
    .describe("stored history that one turn reads, and files that it puts in a prompt"),
  request_memory: size
    .optional()
    .describe(
      "data that all large requests may hold at once, and as much for small ones; an eighth of Node's heap if absent",
    ),
  client_timeout_ms: whole(1)
    .default(300_000)
    .describe("how long a client may stop sending its request or reading its answer"),
  max_file_size: size.prefault("512m").describe("an uploaded file"),
  max_containers: whole(1).default(500).describe("running containers"),
  max_parked_containers: whole(0).default(5000).describe("parked containers"),
  max_parked_disk: size.prefault("20g").describe("disk that all parked containers may take"),
  max_busy_minutes: whole(0).default(360).describe("how long programs that keep a CPU busy can put off parking"),
  memory_budget: size.optional().describe("sum of the running containers' memory limits; unlimited if absent"),
  admission_wait_ms: whole(0)
    .default(3000)
    .describe("how long a request waits for a container's place or for memory before it gets a 429"),
});

export type Settings = z.output<typeof settingsSchema>;
