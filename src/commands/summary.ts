import type { ContainerConfig } from "../containers/config.js";
import type { ExecRequest } from "../protocol/exec.js";
import { toCommandLine } from "../util/shell-quote.js";
import type { ProgramKind, ProgramRequest, Programs } from "./request.js";

/** A program of any kind, in the one form that limits, policy, approvals and the turn log look at. */
export interface ProgramSummary extends Omit<ExecRequest, "stream"> {
  /** `image` stands for an image's own entrypoint, whose text the server does not know. */
  language: "shell" | "python" | "image";
  /** Set if it goes on taking input, which no pattern sees. */
  interactive?: "terminal" | "stdin" | undefined;
}

const SUMMARIZERS: { [Kind in ProgramKind]: (program: Programs[Kind], config: ContainerConfig) => ProgramSummary } = {
  shell: (program) => ({ language: "shell", ...program }),
  raw: ({ command, ...options }) => ({ language: "shell", ...options, commands: [command] }),
  python: ({ code }) => ({ language: "python", commands: [code] }),
  cell: ({ code, cwd, env, user }) => ({ language: "python", commands: [code], cwd, env, user }),
  // A process needs no timeout, so the limit on timeouts does not apply to it.
  process: ({ command, cwd, env, user, stdin, pty }) => ({
    language: "shell",
    commands: [command],
    cwd,
    env,
    user,
    interactive: pty ? "terminal" : stdin ? "stdin" : undefined,
  }),
  service: ({ command }, { spec }) =>
    command?.length
      ? { language: "shell", commands: [toCommandLine(command)] }
      : { language: "image", commands: [`<the entrypoint of ${spec.image}>`] },
};

export const summarize = <Kind extends ProgramKind>(
  { kind, program }: ProgramRequest<Kind>,
  config: ContainerConfig,
): ProgramSummary => SUMMARIZERS[kind](program, config);
