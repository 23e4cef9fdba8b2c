// These clocks and timers are the real ones, also in a test that fakes the global ones.
import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { ShellyardError } from "../error.js";
import type { Abortable } from "../transport.js";
import { type Attempt, type Condition, type Readiness, toConditions, type Unmet, type Watched } from "./conditions.js";
import { showEnd } from "./state.js";

const MAX_PAUSE_MS = 250;
const MIN_ATTEMPT_MS = 1000;

interface WaitOptions extends Abortable {
  /** What errors call the box. */
  label: string;
  isService: boolean;
}

/** Fails as soon as a service is over, and shows the end of its logs. */
export async function waitUntilReady(box: Watched, wanted: Readiness, { label, isService, signal }: WaitOptions) {
  const { timeoutMs = 60_000 } = wanted;
  const deadline = performance.now() + timeoutMs;
  const conditions = await toConditions(box, wanted, { signal });
  const needsService = isService || wanted.log || wanted.exit !== undefined;

  for (let pause = 10; ; pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
    const service = needsService ? await box.serviceState({ signal }) : undefined;
    const leftMs = Math.max(MIN_ATTEMPT_MS, Math.ceil(deadline - performance.now()));
    const unmet = await findUnmet(conditions, { service, signal, timeoutMs: leftMs });
    if (!unmet) return;
    const evidence = [unmet.output, showEnd("Its logs end", service?.logs)].filter(Boolean).join("\n");
    const exited = `${label} exited with ${service?.exitCode}`;
    if (service?.isOver) throw new ShellyardError(`${exited}, and ${unmet.reason}.${evidence}`, "service_exited");
    if (performance.now() >= deadline) {
      const subject = service?.running === false ? `${exited}, and` : label;
      const message = `${subject} is not ready after ${timeoutMs} ms: ${unmet.reason}. Check that, or wait longer.`;
      throw new ShellyardError(message + evidence, "not_ready");
    }
    await sleep(pause);
  }
}

async function findUnmet(conditions: Condition[], attempt: Attempt): Promise<Unmet | undefined> {
  for (const condition of conditions) {
    const unmet = await condition(attempt);
    if (unmet) return unmet;
  }
  return undefined;
}
