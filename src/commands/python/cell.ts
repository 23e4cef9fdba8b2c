import { Readable } from "node:stream";
import * as z from "zod";
import { encodeFrame, FrameKind } from "../../channel/frames.js";
import { SANDBOX } from "../../containers/sandbox-handle.js";
import { parseReply } from "../../sandbox/replies.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import { unlessAborted } from "../../util/signals.js";
import type { Execution } from "../execution.js";
import { accountFor } from "../shell.js";
import { BACKSTOP_MS, COMMAND, NO_PYTHON, NOT_FOUND_EXIT_CODE, outcomeOfCode, toClientInput } from "./kernel-client.js";
import { Lines } from "./lines.js";

const MAX_NOTE_LENGTH = 4000;

const form = z.string().optional().catch(undefined);

const cellEvent = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["stdout", "stderr"]), text: z.string() }),
  z.object({ type: z.literal("error"), name: z.string(), value: z.string(), traceback: z.string() }),
  z.object({ type: z.literal("number_of_executions"), execution_count: z.int() }),
  z.object({
    type: z.literal("result"),
    is_main_result: z.boolean(),
    ...{ text: form, html: form, markdown: form, svg: form, png: form, jpeg: form, latex: form, javascript: form },
    json: z.unknown().optional(),
  }),
]);
export type CellEvent = z.infer<typeof cellEvent>;

export interface CellHooks {
  /** Nothing more is read from the sandbox until this has resolved. */
  onEvent(event: CellEvent): Promise<void>;
}

/** Removing this folder ends the kernel, so it is not in /tmp, which programs empty. */
export const kernelFolder = (kernel: string): string => `/dev/shm/.shellyard-kernel-${kernel}`;

/** Runs Python for a program, which gets its output as it comes. Cells of one kernel run one after another. */
export function runCell(execution: Execution<"cell">, { onEvent }: CellHooks): Promise<void> {
  const { container, request, stop } = execution;
  const run = () => container[SANDBOX].use(stop, (sandbox) => streamCell(execution, sandbox, onEvent));
  return container.kernelMutex.run(request.program.kernel, run, stop);
}

async function streamCell(
  execution: Execution<"cell">,
  sandbox: Sandbox,
  onEvent: CellHooks["onEvent"],
): Promise<void> {
  const { caller, container, request, variables, stop: signal, stamp, log, activity } = execution;
  const { code, kernel, cwd, env } = request.program;
  const { max_command_timeout_ms: limitMs, output_length } = caller.settings;
  const command = {
    ...variables,
    command: COMMAND,
    account: await accountFor(execution, sandbox),
    env: env ?? undefined,
    persistent: false,
    timeoutMs: limitMs + BACKSTOP_MS,
  };
  const input = Readable.from([
    encodeFrame(FrameKind.stdin, toClientInput({ code, home: kernelFolder(kernel), limitMs, cwd })),
  ]);
  const lines = new Lines();
  let [logged, clientNotes, hasError] = ["", "", false];
  const send = (event: CellEvent) => {
    hasError ||= event.type === "error";
    logged += textOf(event).slice(0, Math.max(0, output_length - logged.length));
    return unlessAborted(onEvent(event), signal);
  };

  log.markStarted();
  const { outcome, duration_ms, notes } = await sandbox
    .runRaw(stamp(command), {
      input,
      signal,
      async onOutput(kind, bytes) {
        if (kind === FrameKind.stderr) clientNotes = (clientNotes + bytes).slice(-MAX_NOTE_LENGTH);
        else for (const line of lines.split(bytes)) await send(parseReply(line, cellEvent));
      },
    })
    .catch((error) => Promise.reject(signal.reason ?? error));

  // The client itself speaks of a kernel that crashed, was restarted or timed out.
  const hasNoPython = outcome.type === "exit" && outcome.exit_code === NOT_FOUND_EXIT_CODE;
  const said = [hasNoPython ? NO_PYTHON : clientNotes.trim(), ...notes, ...container.takeNotes()]
    .filter(Boolean)
    .join("\n");
  const hasFailed = outcome.type !== "exit" || outcome.exit_code !== 0;
  if (hasFailed && !hasError) await send({ type: "error", name: "KernelError", value: said, traceback: said });
  else if (said) await send({ type: "stderr", text: `${said}\n` });
  const ending = { outcome: outcomeOfCode(outcome), duration_ms };
  activity.emit("result", ending);
  log.result({ ...ending, stdout: logged });
}

function textOf(event: CellEvent): string {
  if (event.type === "error") return event.traceback;
  if (event.type === "result") return `${event.text ?? ""}\n`;
  return "text" in event ? event.text : "";
}
