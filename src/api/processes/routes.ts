import type { Idempotency } from "../../access/idempotency.js";
import type { Gate } from "../../commands/gate.js";
import { Processes } from "../../commands/processes/processes.js";
import type { Containers } from "../../containers/containers.js";
import { EventStream } from "../../http/event-stream.js";
import { type Context, forbidRetry, keyed, type Route, route } from "../../http/route.js";
import { deletion, formatSize, pageOf, toPage } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import {
  type ContainerProcess,
  type CreateProcessRequest,
  containerProcess,
  createProcessRequest,
  inputReceipt,
  inputRequest,
  MAX_INPUT_BYTES,
  outputQuery,
  processOutput,
  signalRequest,
  terminalSize,
} from "../../protocol/processes.js";
import type { TurnLog } from "../../turn-log/writer.js";
import { authorizeAttempt } from "../authorize-attempt.js";
import { readText, streamText } from "./text-output.js";

interface Deps {
  containers: Containers;
  gate: Gate;
  turnLog: TurnLog;
  idempotency: Idempotency;
}

const ALL = "/containers/{container_id}/processes";
const ONE = `${ALL}/{process_id}` as const;

export function processRoutes({ containers, gate, turnLog, idempotency }: Deps): Route[] {
  async function processesOf({ caller, params, signal }: Context<{ container_id: string }>): Promise<Processes> {
    const container = await containers.open(caller, params.container_id, signal);
    return new Processes(turnLog, { caller, container, signal });
  }

  const start = (context: Context<{ container_id: string }, CreateProcessRequest>) =>
    idempotency.attempt<ContainerProcess, ContainerProcess>(
      keyed(context),
      newId("process"),
      async ({ answer, save, markEffects, ...attempt }) => {
        if (answer) return answer;
        const { body: program, response } = context;
        const begin = () => {
          markEffects();
          forbidRetry(response);
        };
        const asked = { kind: "process", program, via: "process", onWait: begin } as const;
        const permit = await authorizeAttempt({ containers, gate }, context, attempt, asked);

        begin();
        const started = await gate.start(permit, undefined).result;
        await save(started);
        return started;
      },
    );

  return [
    route({
      method: "post",
      path: ALL,
      summary: "Start a process, which outlives this request and this server",
      body: createProcessRequest,
      returns: containerProcess,
      handle: start,
    }),
    route({
      method: "get",
      path: ALL,
      summary: "List all of a container's processes, newest first",
      returns: pageOf(containerProcess),
      handle: async (context) => toPage((await (await processesOf(context)).list()).reverse(), Infinity),
    }),
    route({
      method: "get",
      path: ONE,
      summary: "Retrieve a process",
      returns: containerProcess,
      handle: async (context) => (await processesOf(context)).retrieve(context.params.process_id),
    }),
    route({
      method: "delete",
      path: ONE,
      summary: "Kill a process and all that it started, and forget it",
      returns: deletion,
      async handle(context) {
        const { id } = await (await processesOf(context)).delete(context.params.process_id);
        return { id, object: "container.process.deleted", deleted: true as const };
      },
    }),
    route({
      method: "get",
      path: `${ONE}/output`,
      summary: "Read a process's output from an offset or, with stream=true, follow it as server-sent events",
      query: outputQuery,
      returns: processOutput,
      async handle(context) {
        const { params, query, response } = context;
        const processes = await processesOf(context);
        if (!query.stream) return readText(processes, params.process_id, query.after, query.wait_ms);
        return streamText(processes, params.process_id, query.after, new EventStream(response));
      },
    }),
    route({
      method: "post",
      path: `${ONE}/input`,
      summary: "Write to a process's stdin, or close it",
      body: inputRequest,
      storesNothingNew: true,
      returns: inputReceipt,
      async handle(context) {
        const { text, base64, close } = context.body;
        const bytes = base64 ? Buffer.from(base64, "base64") : Buffer.from(text ?? "");
        if (bytes.length > MAX_INPUT_BYTES) throw errors.tooLarge("One write of input", formatSize(MAX_INPUT_BYTES));
        const processes = await processesOf(context);
        forbidRetry(context.response);
        await processes.write(context.params.process_id, bytes, { close: close ?? false });
        return { object: "container.process.input" as const, bytes: bytes.length };
      },
    }),
    route({
      method: "post",
      path: `${ONE}/signal`,
      summary: "Send a signal to a process's group",
      body: signalRequest,
      storesNothingNew: true,
      returns: containerProcess,
      async handle(context) {
        const processes = await processesOf(context);
        forbidRetry(context.response);
        return processes.signal(context.params.process_id, context.body.signal);
      },
    }),
    route({
      method: "post",
      path: `${ONE}/resize`,
      summary: "Change the size of a process's terminal",
      body: terminalSize,
      storesNothingNew: true,
      returns: containerProcess,
      handle: async (context) => (await processesOf(context)).resize(context.params.process_id, context.body),
    }),
    route({
      method: "get",
      path: `${ONE}/attach`,
      summary: "Exchange raw bytes with a process, over a WebSocket",
      returns: "bytes",
      async handle({ tenant, params }) {
        await containers.findRow(tenant, params.container_id);
        throw errors.invalid(null, "This route is a WebSocket. Send 'Upgrade: websocket'.");
      },
    }),
  ];
}
