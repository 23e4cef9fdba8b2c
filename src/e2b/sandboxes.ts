import type { Caller } from "../access/caller.js";
import { type E2bConfig, storedConfig } from "../containers/config.js";
import type { RunningContainer } from "../containers/running-container.js";
import { ApiError } from "../protocol/errors.js";
import type { ContainerRow } from "../store/tables.js";
import type { E2bDeps } from "./deps.js";

/** E2B's sandbox is a container of this name, which has `e2b` in its config. */
export const CONTAINER_NAME = "e2b";

/** The user that E2B's programs expect, whose home is /home/user. */
export const DEFAULT_USER = "user";

/** The SDKs turn features on by this version of E2B's agent. */
export const ENVD_VERSION = "0.6.4";

const PREFIX = "cntr_";

/** A sandbox's id is part of a host name, so it has no underscore. The name is then that of a preview. */
export const toSandboxId = (containerId: string): string => containerId.slice(PREFIX.length);

export const toContainerId = (sandboxId: unknown): string =>
  PREFIX + (typeof sandboxId === "string" && /^[0-9a-f]{48}$/.test(sandboxId) ? sandboxId : "");

/** The Python SDK looks for the words "was not found". */
export class SandboxNotFound extends ApiError {
  constructor(reason = "It was killed, has timed out, or is another tenant's") {
    super(404, null, `The sandbox was not found. ${reason}.`);
  }
}

export type SandboxRow = ContainerRow & { e2b: E2bConfig };

export function toSandboxRow({ containers }: E2bDeps, stored: ContainerRow): SandboxRow | undefined {
  const row = containers.owned.peek(stored.tenant, stored.id)?.row ?? stored;
  const { e2b } = storedConfig(row);
  const isAlive = (row.status === "running" || row.status === "parked") && !containers.owned.hasEnded(row.id);
  return e2b && isAlive ? { ...row, e2b } : undefined;
}

/** Finds a sandbox that runs or is paused, and leaves it so. One that is past its timeout is ended first. */
export async function findSandbox(deps: E2bDeps, { tenant }: Caller, id: string): Promise<SandboxRow> {
  const { containers, store } = deps;
  const running = await containers.findRunning(tenant, id);
  // A pause that is under way is waited for.
  const stored = running?.row ?? (await containers.owned.transitions.run(id, () => store.containers.find(tenant, id)));
  const row = stored && toSandboxRow(deps, stored);
  if (!row) throw new SandboxNotFound();
  return row;
}

/** A paused sandbox is woken only if it was created with `autoResume`. */
export async function openSandbox(
  deps: E2bDeps,
  caller: Caller,
  id: string,
  signal: AbortSignal,
): Promise<RunningContainer> {
  const { status, e2b } = await findSandbox(deps, caller, id);
  if (status === "parked" && !e2b.autoResume) throw new SandboxNotFound("It is paused. Call connect() to resume it");
  return deps.containers.open(caller, id, signal);
}

export function e2bOf({ config }: RunningContainer): E2bConfig {
  if (!config.e2b) throw new SandboxNotFound();
  return config.e2b;
}

export const updateE2b = (container: RunningContainer, changes: Partial<E2bConfig>): Promise<void> =>
  container.updateConfig({ e2b: { ...e2bOf(container), ...changes } });
