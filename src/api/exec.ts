import type { Idempotency } from "../access/idempotency.js";
import { FRAMES_TYPE } from "../channel/frames.js";
import type { Gate } from "../commands/gate.js";
import type { Containers } from "../containers/containers.js";
import { EventStream } from "../http/event-stream.js";
import { outliveClient } from "../http/requests.js";
import { type Context, forbidRetry, keyed, type Route, route } from "../http/route.js";
import { toApiError } from "../protocol/errors.js";
import {
  type CommandResult,
  type ExecBody,
  type ExecEvent,
  execBody,
  execResult,
  unknownOutput,
} from "../protocol/exec.js";
import { newId } from "../protocol/ids.js";
import { authorizeAttempt } from "./authorize-attempt.js";
import { serveRawExec } from "./raw-exec.js";

const NOT_RUN: CommandResult = {
  ...unknownOutput("The command was not run: the call was cancelled before its turn."),
  duration_ms: 0,
};

interface Deps {
  containers: Containers;
  gate: Gate;
  idempotency: Idempotency;
}

export function execRoute({ containers, gate, idempotency }: Deps): Route {
  const run = (context: Context<{ container_id: string }, ExecBody>, stream: EventStream<ExecEvent> | undefined) =>
    idempotency.attempt<CommandResult[], CommandResult[]>(
      keyed(context),
      newId("call"),
      async ({ answer, save, markEffects, ...attempt }) => {
        const { body, signal, memory, response } = context;
        if (answer) return stream ? replay(answer, stream) : answer;

        const begin = () => {
          markEffects();
          forbidRetry(response);
          stream?.open();
        };
        const { stream: _, detach, ...program } = body;
        if (detach) outliveClient(response);
        const asked = { kind: "shell", program, via: "exec", onWait: begin } as const;
        const permit = await authorizeAttempt({ containers, gate }, context, attempt, asked);

        const handle = gate.start(permit, {
          memory,
          onStart: begin,
          onOutput: (command_index, name, text) =>
            stream?.send({ type: "exec.output.delta", command_index, delta: { [name]: text } }),
          // A call's output is capped, so a slow reader costs bounded memory, and need not hold up the container.
          async onResult(command_index, output) {
            stream?.send({ type: "exec.output.done", command_index, output });
          },
          commit: (finished) => save(body.commands.map((_, index) => finished[index] ?? NOT_RUN)),
        });
        const results = await handle.result;
        signal.throwIfAborted();
        return results;
      },
    );

  return route({
    method: "post",
    path: "/containers/{container_id}/exec",
    summary: "Run commands in a container",
    body: execBody,
    streams: FRAMES_TYPE,
    returns: execResult,
    async handle(context) {
      if (context.request.is(FRAMES_TYPE)) return serveRawExec(containers, gate, context);
      if (!context.body.stream) return { output: await run(context, undefined) };
      const stream = new EventStream<ExecEvent>(context.response);
      try {
        stream.send({ type: "exec.completed", output: await run(context, stream) });
      } catch (error) {
        if (stream.isOpen) stream.send({ type: "error", error: toApiError(error).body });
        throw error;
      } finally {
        if (stream.isOpen) stream.end();
      }
      return undefined;
    },
  });
}

function replay(results: CommandResult[], stream: EventStream<ExecEvent>): CommandResult[] {
  for (const [command_index, output] of results.entries()) {
    stream.send({ type: "exec.output.delta", command_index, delta: { stdout: output.stdout, stderr: output.stderr } });
    stream.send({ type: "exec.output.done", command_index, output });
  }
  return results;
}
