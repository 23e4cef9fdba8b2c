import type { ExecResult } from "../protocol/exec.js";
import type { Transport } from "./transport.js";

/** The Agents SDK's `Shell`, spelled out so that this package does not depend on that one. */
export interface AgentsShell {
  run(action: { commands: string[]; timeoutMs?: number; maxOutputLength?: number }): Promise<{
    output: { stdout: string; stderr: string; outcome: { type: "timeout" } | { type: "exit"; exitCode: number } }[];
    maxOutputLength?: number;
  }>;
}

/** A model that forgets a timeout must not hang for the hour that a test suite may take. */
const DEFAULT_TIMEOUT_MS = 120_000;

/** Output is for a model here, so it takes the capped route and not the raw one. */
export const agentsShell = (transport: Transport, execPath: string): AgentsShell => ({
  async run({ commands, timeoutMs, maxOutputLength }) {
    const { output } = await transport.json<ExecResult>("POST", execPath, {
      commands,
      timeout_ms: timeoutMs || DEFAULT_TIMEOUT_MS,
      max_output_length: maxOutputLength || undefined,
    });
    return {
      output: output.map(({ stdout, stderr, outcome }) => ({
        stdout,
        stderr,
        outcome: outcome.type === "exit" ? { type: "exit", exitCode: outcome.exit_code } : outcome,
      })),
      ...(maxOutputLength && { maxOutputLength }),
    };
  },
});
