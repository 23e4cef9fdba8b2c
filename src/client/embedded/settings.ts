import { variableFor } from "../../settings/load.js";
import { type Settings, settingsSchema } from "../../settings/schema.js";
import { ShellyardError } from "../error.js";
import type { EmbeddedSettings } from "./messages.js";

/** These describe the machine. The other variables, and shellyard.yaml, are meant for a server and are not read. */
const FROM_ENVIRONMENT: (keyof Settings)[] = [
  "image",
  "gvisor",
  "direct_socket",
  "build_network",
  "internal_hosts",
  "outbound_proxy",
  "outbound_proxy_resolves",
  "outbound_ca",
  "max_processes",
  "max_disk",
  "log_level",
];

const MAX_IDLE_MINUTES = 34_560;

/** The caller owns the engine, so limits that protect an operator from callers are wide open. */
const OPERATOR: EmbeddedSettings = {
  allowed_images: ["*"],
  root: "allowed",
  allow_all_domains: true,
  pool_size: 0,
  log_level: "error",
  command_timeout_ms: 3_600_000,
  max_command_timeout_ms: 1e9,
  idle_minutes: MAX_IDLE_MINUTES,
  max_idle_minutes: MAX_IDLE_MINUTES,
  max_processes: 4096,
  max_disk: "64g",
  max_file_size: "64g",
  client_timeout_ms: 1e9,
};

export function embeddedSettings(given: EmbeddedSettings, engine: { memoryBytes: number; cpus: number }): Settings {
  const variables = FROM_ENVIRONMENT.map((key) => [key, process.env[variableFor(key)]]).filter(([, value]) => value);
  const { data, error } = settingsSchema.safeParse({
    ...OPERATOR,
    memory: engine.memoryBytes,
    cpus: engine.cpus,
    ...Object.fromEntries([...variables, ...Object.entries(given).filter(([, value]) => value !== undefined)]),
  });
  if (data) return data;
  const problems = error.issues.map(({ path: [key], message }) => {
    const source = key === undefined ? "settings" : key in given ? `settings.${String(key)}` : variableFor(String(key));
    return `${source}: ${message}.`;
  });
  throw new ShellyardError(problems.join("\n"), "invalid_option");
}
