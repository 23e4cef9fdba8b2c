import * as z from "zod";
import { MAX_TIMER_MS } from "../util/time.js";
import { plainText } from "./common.js";
import { containerUser } from "./containers.js";
import type { ErrorBody } from "./error-body.js";
import { execRequest, outcome } from "./exec.js";

/** The kernel takes 128 KiB in one argument. */
const MAX_COMMAND_BYTES = 100_000;
export const MAX_INPUT_BYTES = 1 << 20;
export const MAX_WAIT_MS = 30_000;

const SIGNALS = [
  "HUP",
  "INT",
  "QUIT",
  "ABRT",
  "KILL",
  "USR1",
  "USR2",
  "ALRM",
  "TERM",
  "CONT",
  "STOP",
  "TSTP",
  "WINCH",
] as const;

export const terminalSize = z.object({ cols: z.int().min(1).max(10_000), rows: z.int().min(1).max(10_000) });

export const createProcessRequest = execRequest.pick({ cwd: true, env: true }).extend({
  user: containerUser.nullish(),
  command: plainText.refine(
    (text) => Buffer.byteLength(text) <= MAX_COMMAND_BYTES,
    "a process's command holds at most 100,000 bytes. Put the script in a file",
  ),
  stdin: z.boolean("expected true or false. Send the text to /input").nullish(),
  pty: terminalSize.nullish(),
  timeout_ms: z.int().positive().max(MAX_TIMER_MS).nullish(),
  attach: z.boolean().nullish().describe("Keeps the first output for a client that is about to attach."),
});
export type CreateProcessRequest = z.infer<typeof createProcessRequest>;

export const containerProcess = z.object({
  id: z.string(),
  object: z.literal("container.process"),
  container_id: z.string(),
  command: z.string(),
  pid: z.int().nullable(),
  status: z.enum(["running", "ended"]),
  outcome: outcome.nullable(),
  /** What the output does not show, such as a kill for lack of memory. */
  notes: z.array(z.string()),
  stdin: z.boolean(),
  pty: terminalSize.nullable(),
  /** All that it has written, which is the offset of the end. */
  output_bytes: z.int(),
  created_at: z.int(),
});
export type ContainerProcess = z.infer<typeof containerProcess>;

const offset = z.coerce.number().int().nonnegative().default(0);

export const outputQuery = z.object({
  after: offset,
  wait_ms: z.coerce.number().int().nonnegative().max(MAX_WAIT_MS).default(0),
  stream: z.stringbool().default(false),
});

export const processOutput = containerProcess.pick({ status: true, outcome: true }).extend({
  text: z.string(),
  next: z.int(),
  /** The bytes between `after` and the text that the buffer no longer had. */
  dropped: z.int(),
});
export type ProcessOutput = z.infer<typeof processOutput>;

export type ProcessEvent =
  | { type: "process.output.delta"; delta: { stdout?: string; stderr?: string }; next: number; dropped: number }
  | { type: "process.ended"; process: ContainerProcess }
  | { type: "error"; error: ErrorBody };

export const inputRequest = z
  .object({ text: z.string().nullish(), base64: z.base64().nullish(), close: z.boolean().nullish() })
  .refine(({ text, base64, close }) => (text == null ? base64 != null || close : base64 == null), {
    message: "give either 'text' or 'base64', or only 'close'",
    path: ["text"],
  });

export const inputReceipt = z.object({ object: z.literal("container.process.input"), bytes: z.int() });

export const signalRequest = z.object({
  signal: z.preprocess(
    (name) => (typeof name === "string" ? `SIG${name.toUpperCase().replace(/^SIG/, "")}` : name),
    z.enum(SIGNALS.map((name) => `SIG${name}` as const)),
  ),
});

export const attachQuery = z.object({
  after: offset,
  /** With `sent`, lets a client that reconnects send its input again without the process getting it twice. */
  writer: z.string().min(1).max(100).optional(),
  sent: offset,
});
export type AttachQuery = z.infer<typeof attachQuery>;

/** What a client of the subprotocol sends in text messages. */
export const attachControl = z.discriminatedUnion("type", [
  terminalSize.extend({ type: z.literal("resize") }),
  z.object({ type: z.literal("close") }),
  z.object({ type: z.literal("consumed"), offset: z.int().nonnegative() }),
]);
export type AttachControl = z.infer<typeof attachControl>;

/** What it receives in text messages. */
export type AttachNotice =
  /** The binary messages that follow are of this stream, from this offset on. */
  | { type: "output"; stream: "stdout" | "stderr"; offset: number }
  /** The process has been given this much of the writer's input. */
  | { type: "written"; offset: number }
  | { type: "ended"; process: ContainerProcess }
  | { type: "error"; error: ErrorBody };
