import { SANDBOX } from "../../containers/sandbox-handle.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import type { Execution } from "../execution.js";
import { hasAllowList } from "../policy.js";
import { accountFor } from "../shell.js";
import { expectEnding } from "./endings.js";
import { onProcesses, toProcessObject } from "./sandbox-calls.js";

/** Resolves once the process has started. It goes on running, so its result has no outcome. */
export async function runProcess(execution: Execution<"process">, _hooks: unknown): Promise<ContainerProcess> {
  const { caller, container, request, variables, signal, stamp, log } = execution;
  const { command, cwd, env, stdin, pty, timeout_ms, attach, isLogin, details } = request.program;
  const account = await container[SANDBOX].use(signal, (sandbox) => accountFor(execution, sandbox));
  const message = stamp({
    ...variables,
    account,
    // A profile could run anything, so it is not read where only listed commands may run.
    isLogin: isLogin && !hasAllowList(caller.settings),
    details,
    command,
    cwd: cwd ?? undefined,
    env: env ?? undefined,
    stdin: Boolean(stdin || pty),
    pty: pty ?? undefined,
    timeoutMs: timeout_ms ?? undefined,
    expectsReader: attach ?? false,
    keyId: caller.keyId,
    limit: caller.settings.max_background_processes,
  });
  const status = await onProcesses({ caller, container, signal }, request.callId, (processes) =>
    processes.start(request.callId, message),
  );
  log.result({ status: "started" });
  expectEnding(container, status.id);
  return toProcessObject(container.id, status);
}
