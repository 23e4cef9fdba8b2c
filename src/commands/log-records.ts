import type { Caller } from "../access/caller.js";
import type { ContainerConfig, PlannedContainer } from "../containers/config.js";
import type { Settings } from "../settings/schema.js";
import type { CommandDetails, TurnScope } from "../turn-log/record.js";
import type { ProgramRequest } from "./request.js";
import { summarize } from "./summary.js";
import { showVariables } from "./variables.js";

export const logScope = (caller: Caller, container: PlannedContainer, { response }: ProgramRequest): TurnScope => ({
  tenant: caller.tenant,
  key: caller.keyName,
  session: container.id,
  response: response?.id,
});

/** Returns the fields of a program's `command` record. */
export function describeForLog(request: ProgramRequest, config: ContainerConfig, settings: Settings): CommandDetails {
  const { language, commands, cwd, env, user, stdin, interactive } = summarize(request, config);
  return {
    call: request.callId,
    tool:
      request.response?.call.name ?? (request.kind === "service" || request.kind === "process" ? request.kind : "exec"),
    via: request.via,
    commands,
    language: language === "python" ? language : undefined,
    cwd,
    user,
    interactive,
    env_names: env ? Object.keys(env) : undefined,
    env: showVariables(env),
    image: request.kind === "service" ? config.spec.image : undefined,
    ...(stdin && { stdin: stdin.slice(0, settings.output_length), stdin_bytes: Buffer.byteLength(stdin) }),
  };
}
