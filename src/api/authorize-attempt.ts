import type { Attempt } from "../access/idempotency.js";
import type { Permit } from "../commands/authorize.js";
import { type Gate, requirePermit } from "../commands/gate.js";
import type { ContainerFor, ProgramRequest } from "../commands/request.js";
import type { Containers } from "../containers/containers.js";
import { type Context, keyed } from "../http/route.js";
import { errors } from "../protocol/errors.js";

/** Gets the permit for a caller's own program, in a request that may be a repeat with an `Idempotency-Key`. */
export async function authorizeAttempt<Kind extends "shell" | "process">(
  { containers, gate }: { containers: Containers; gate: Gate },
  context: Context<{ container_id: string }>,
  { id, isRepeat, firstAt }: Pick<Attempt<unknown>, "id" | "isRepeat" | "firstAt">,
  { onWait, ...asked }: Pick<ProgramRequest<Kind>, "kind" | "program" | "via"> & { onWait(): void },
): Promise<Permit<Kind>> {
  const { caller, params, signal } = context;
  const request = { ...asked, author: "caller", callId: id, isRepeatable: keyed(context).key !== undefined } as const;
  const container = await containers.open(caller, params.container_id, signal);
  // Only the sandbox that was sent a program knows whether it ran.
  if (isRepeat && firstAt < (container.config.restoredAt ?? 0)) throw errors.outcomeUnknown();
  return requirePermit(await gate.authorize(caller, container as ContainerFor<Kind>, request, { signal, onWait }));
}
