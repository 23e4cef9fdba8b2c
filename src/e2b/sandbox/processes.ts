import { constants } from "node:os";
import { posix } from "node:path";
import * as z from "zod";
import { MAX_DETAILS_LENGTH } from "../../channel/processes.js";
import { requirePermit } from "../../commands/gate.js";
import { Processes } from "../../commands/processes/processes.js";
import { plainText } from "../../protocol/common.js";
import { environmentVariables } from "../../protocol/containers.js";
import { ApiError, errors, hasErrorCode } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import { parse } from "../../protocol/parse.js";
import {
  type ContainerProcess,
  createProcessRequest,
  MAX_INPUT_BYTES,
  terminalSize,
} from "../../protocol/processes.js";
import { toCommandLine } from "../../util/shell-quote.js";
import type { SandboxCall, SandboxRoute } from "../route.js";
import { timeoutOf, userOf } from "./connect.js";
import { pathsOf } from "./filesystem.js";
import { streamProcess } from "./process-stream.js";

const KILL_WAIT_MS = 2000;

const processConfig = z.object({
  cmd: plainText.min(1),
  args: z.array(plainText).default([]),
  envs: environmentVariables.default({}),
  cwd: plainText.optional(),
});
const pty = z.object({ size: terminalSize });
const details = z.object({ config: processConfig, tag: z.string().max(200).optional() });

const startRequest = z.object({
  process: processConfig,
  pty: pty.optional(),
  tag: details.shape.tag,
  stdin: z.boolean().default(true),
});
const selecting = z.object({ process: z.object({ pid: z.int().optional(), tag: z.string().optional() }) });
const inputRequest = selecting.extend({
  input: z.object({ stdin: z.base64().optional(), pty: z.base64().optional() }),
});
const signalRequest = selecting.extend({ signal: z.literal(["SIGNAL_SIGTERM", "SIGNAL_SIGKILL", 15, 9]) });

const rpc = (method: string, handle: SandboxRoute["handle"]): SandboxRoute => ({
  method: "post",
  path: `/process.Process/${method}`,
  handle,
});

export const PROCESS_ROUTES: SandboxRoute[] = [
  rpc("Start", start),
  rpc("List", async (call) => ({
    processes: (await listRunning(call)).map(({ pid, config, tag }) => ({ pid, config, tag })),
  })),
  rpc("Connect", async (call) => {
    const process = await select(call, await call.readBody(selecting));
    await streamProcess(call, processesOf(call), process, process.output_bytes);
  }),
  rpc("SendInput", async (call) => {
    const body = await call.readBody(inputRequest);
    const { id } = await select(call, body);
    const bytes = Buffer.from(body.input.stdin ?? body.input.pty ?? "", "base64");
    for (let start = 0; start < bytes.length; start += MAX_INPUT_BYTES)
      await processesOf(call).write(id, bytes.subarray(start, start + MAX_INPUT_BYTES), { close: false });
    return {};
  }),
  rpc("CloseStdin", async (call) => {
    const { id } = await select(call, await call.readBody(selecting));
    await processesOf(call).write(id, Buffer.alloc(0), { close: true });
    return {};
  }),
  rpc("Update", async (call) => {
    const body = await call.readBody(selecting.extend({ pty }));
    await processesOf(call).resize((await select(call, body)).id, body.pty.size);
    return {};
  }),
  rpc("SendSignal", sendSignal),
];

const processesOf = ({ deps, caller, container, signal }: SandboxCall) =>
  new Processes(deps.turnLog, { caller, container, signal });

async function start(call: SandboxCall): Promise<void> {
  const { deps, caller, container, request, signal } = call;
  const { process: config, pty, tag, stdin } = await call.readBody(startRequest);
  const { cmd, args, envs, cwd = "" } = config;
  // The policy and the turn log must see the caller's own text, and not the shell that the SDK wraps it in.
  const isLogin = posix.basename(cmd) === "bash" && args.length === 3 && args[0] === "-l" && args[1] === "-c";
  const asked = parse(createProcessRequest, {
    command: isLogin ? args[2] : toCommandLine([cmd, ...args]),
    cwd: (await pathsOf(call)).resolve(cwd),
    env: envs,
    user: userOf(request),
    stdin,
    pty: pty?.size,
    timeout_ms: timeoutOf(request),
    attach: true,
  });
  const arrivedAt = Date.now();
  let hasWaited = false;
  const program = { ...asked, isLogin, details: describe({ config, tag }) };
  const permit = requirePermit(
    await deps.gate.authorize(
      caller,
      container,
      { kind: "process", program, author: "caller", via: "process", callId: newId("process") },
      { signal, onWait: () => (hasWaited = true) },
    ),
  );
  const process = await deps.gate.start(permit, undefined).result;
  if (process.pid === null && process.status === "ended") throw await explainFailedStart(call, process);
  // The SDK counts the wait for an operator against its timeout.
  if (hasWaited && asked.timeout_ms) killAt(call, process, arrivedAt + asked.timeout_ms);
  await streamProcess(call, processesOf(call), process, 0);
}

function killAt(call: SandboxCall, { id }: ContainerProcess, time: number): void {
  const processes = processesOf({ ...call, signal: call.container.ended });
  setTimeout(() => processes.signal(id, "SIGKILL").catch(() => {}), time - Date.now()).unref();
}

async function explainFailedStart(call: SandboxCall, { id, notes }: ContainerProcess): Promise<ApiError> {
  const { pieces } = await processesOf(call).read(id, { after: 0, waitMs: 0, hold: { reader: "start", offset: null } });
  const output = Buffer.concat(pieces.map(({ bytes }) => bytes))
    .toString()
    .slice(0, 1000)
    .trim();
  return errors.invalid(null, `The command did not start: ${[output, ...notes].filter(Boolean).join(" ")}`);
}

/** What is too long to keep with the process is left out of `List`. */
function describe({ config, tag }: z.infer<typeof details>): string | undefined {
  const forms = [config, { ...config, envs: {} }, { cmd: config.cmd }].map((shown) =>
    JSON.stringify({ config: shown, tag }),
  );
  return forms.find((text) => text.length <= MAX_DETAILS_LENGTH);
}

/** Includes the processes that other routes have started. */
async function listRunning(call: SandboxCall) {
  return (await processesOf(call).listRunning()).map((process) => {
    const plain: z.infer<typeof details> = { config: { cmd: "/bin/bash", args: ["-c", process.command], envs: {} } };
    try {
      return { ...process, ...details.parse(JSON.parse(process.details ?? "")) };
    } catch {
      return { ...process, ...plain };
    }
  });
}

async function select(
  call: SandboxCall,
  { process: { pid, tag } }: z.infer<typeof selecting>,
): Promise<ContainerProcess> {
  const found = (await listRunning(call)).find((process) =>
    tag === undefined ? process.pid === pid : process.tag === tag,
  );
  if (!found) throw notRunning(tag ?? pid);
  return found;
}

const notRunning = (name: unknown) =>
  new ApiError(404, "process_ended", `No process '${name}' is running. It may have ended.`);

async function sendSignal(call: SandboxCall): Promise<object> {
  const body = await call.readBody(signalRequest);
  const { id, pid } = await select(call, body);
  const isKill = body.signal === "SIGNAL_SIGKILL" || body.signal === constants.signals.SIGKILL;
  await processesOf(call)
    .signal(id, isKill ? "SIGKILL" : "SIGTERM")
    .catch((error) => Promise.reject(hasErrorCode(error, "process_ended") ? notRunning(pid) : error));
  // Callers expect it to be gone when `kill` returns. An offset past the end is answered when the process ends.
  if (isKill) await processesOf(call).read(id, { after: Number.MAX_SAFE_INTEGER, waitMs: KILL_WAIT_MS });
  return {};
}
