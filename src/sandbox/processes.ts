import * as z from "zod";
import {
  type InputRequest,
  MAX_DETAILS_LENGTH,
  MAX_READ_BYTES,
  MAX_READ_PIECES,
  MAX_SHOWN_COMMAND_LENGTH,
  type OutputHold,
  type OutputReply,
  type OutputRequest,
  type ProcessRequest,
  type ProcessStatus,
  type TerminalSize,
} from "../channel/processes.js";
import { terminalSize } from "../protocol/processes.js";
import type { Authorized } from "./authorized.js";
import type { ChannelRequest } from "./channel.js";
import { commandEnding, MAX_SMALL_REPLY_BYTES } from "./replies.js";
import type { Requester } from "./requester.js";

const MAX_LIST_BYTES = 16 << 20;
const MAX_OUTPUT_REPLY_BYTES = 2 * MAX_READ_BYTES + MAX_SMALL_REPLY_BYTES;

const status = z.object({
  id: z.string().regex(/^proc_\w{1,60}$/),
  command: z.string().max(MAX_SHOWN_COMMAND_LENGTH),
  pid: z.int().nullable(),
  stdin: z.boolean(),
  pty: terminalSize.nullable(),
  keyId: z.string().max(100),
  details: z.string().max(MAX_DETAILS_LENGTH).optional(),
  startedAt: z.int().nonnegative(),
  outputBytes: z.int().nonnegative(),
  ending: commandEnding.nullable(),
});

const outputReply = z.object({
  start: z.int().nonnegative(),
  pieces: z.array(z.object({ stream: z.enum(["stdout", "stderr"]), base64: z.string() })).max(MAX_READ_PIECES),
  process: status,
});

/** The supervisor's routes for processes. A request that would act twice is not sent again when the channel is lost. */
export class SandboxProcesses {
  constructor(private readonly requester: Requester) {}

  start(id: string, body: Authorized<ProcessRequest>): Promise<ProcessStatus> {
    this.requester.isUsed = true;
    return this.requester.ask({ method: "PUT", path: "/process", query: { id }, body }, status);
  }

  list(): Promise<ProcessStatus[]> {
    return this.requester.ask({ method: "GET", path: "/processes" }, z.array(status), { maxBytes: MAX_LIST_BYTES });
  }

  get(id: string): Promise<ProcessStatus> {
    return this.requester.ask({ method: "GET", path: "/process", query: { id } }, status);
  }

  delete(id: string): Promise<ProcessStatus> {
    return this.requester.ask({ method: "DELETE", path: "/process", query: { id } }, status);
  }

  read(id: string, body: OutputRequest, signal: AbortSignal): Promise<OutputReply> {
    return this.requester.ask({ ...post("read", id, body), signal }, outputReply, { maxBytes: MAX_OUTPUT_REPLY_BYTES });
  }

  async hold(id: string, body: OutputHold): Promise<void> {
    await this.requester.ask(post("hold", id, body), z.null());
  }

  async write(id: string, body: InputRequest): Promise<void> {
    await this.requester.ask(post("input", id, body), z.null(), body.writer ? {} : { attempts: 1 });
  }

  signal(id: string, signal: NodeJS.Signals): Promise<ProcessStatus> {
    return this.requester.ask(post("signal", id, { signal }), status, { attempts: 1 });
  }

  resize(id: string, size: TerminalSize): Promise<ProcessStatus> {
    return this.requester.ask(post("resize", id, size), status);
  }
}

const post = (action: string, id: string, body: object): ChannelRequest => ({
  method: "POST",
  path: `/process/${action}`,
  query: { id },
  body,
});
