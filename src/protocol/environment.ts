import * as z from "zod";
import { container } from "./containers.js";

export const environmentSnapshot = container.pick({ image: true, shell_mode: true, network_policy: true }).extend({
  object: z.literal("container.environment"),
  /** The variables that hold placeholders, and where each stands for its secret. */
  secrets: z.array(z.object({ name: z.string(), domain: z.string() })),
  os: z.string(),
  architecture: z.string(),
  shell: z.string(),
  user: z.string(),
  working_directory: z.string(),
  /** Each tool's own version line. Null for one that is not installed. */
  tools: z.record(z.string(), z.string().nullable()),
  /** The version of each, without those that are only there for another. */
  python_packages: z.record(z.string(), z.string()),
  limits: z.object({
    memory: z.string(),
    cpus: z.number(),
    processes: z.int(),
    disk: z.string(),
    command_timeout_ms: z.int(),
    max_command_timeout_ms: z.int(),
    output_length: z.int(),
  }),
});
export type EnvironmentSnapshot = z.infer<typeof environmentSnapshot>;
