import { errors } from "../../protocol/errors.js";
import type { Claim } from "../../sandbox/pool.js";
import { SandboxGone, type SandboxSpec } from "../../sandbox/runtime.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { ContainerRow } from "../../store/tables.js";
import type { ParkingDeps } from "./deps.js";

/**
 * Gives a container a new sandbox. `record` comes only once `fill` has put the files there, so that a crash or a failure
 * before that loses nothing. It resolves with the container's new row, or with nothing if the container is gone.
 */
export async function moveToNewSandbox<Row extends ContainerRow | undefined>(
  { runtime, pool }: ParkingDeps,
  spec: SandboxSpec,
  fill: (sandbox: Sandbox) => Promise<void>,
  record: (sandboxId: string) => Promise<Row>,
): Promise<{ row: Row; claim: Claim }> {
  const claim = pool.claim(spec);
  try {
    await claim.started;
    if (claim.needsResize) await runtime.resize(claim.sandbox.id, spec);
    await fill(claim.sandbox);
  } catch (error) {
    pool.launcher.discard(claim);
    throw error instanceof SandboxGone
      ? errors.sandboxFailed("it was lost while it was given its files. Try again.")
      : error;
  }

  let row: Row | undefined;
  try {
    row = await record(claim.sandbox.id);
    return { row, claim };
  } finally {
    // A write that fails may have been made all the same, so the sandbox is left to the sweep, which asks the store.
    if (!row) pool.launcher.forget(claim);
  }
}
