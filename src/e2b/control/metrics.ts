import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { storedConfig } from "../../containers/config.js";
import { measureUsage } from "../../containers/watching/usage.js";
import { unixSeconds } from "../../protocol/ids.js";
import { parse } from "../../protocol/parse.js";
import type { Call } from "../route.js";
import { findSandbox } from "../sandboxes.js";

const CPU_WINDOW_MS = 200;
/** A client that asks for all until now has read its clock a moment ago. */
const SLACK_SECONDS = 5;

const seconds = z.coerce.number().optional();
const metricsQuery = z.object({ start: seconds, end: seconds });

/** No history is kept, so there is one reading, of the present, or none. */
export async function readMetrics({ deps, caller, containerId, request }: Call) {
  const { start = 0, end = Infinity } = parse(metricsQuery, request.query);
  const row = await findSandbox(deps, caller, containerId);
  if (row.status === "parked" || unixSeconds() < start - SLACK_SECONDS || unixSeconds() > end + SLACK_SECONDS)
    return [];

  const { cpus, diskBytes } = storedConfig(row).spec;
  const measure = () => measureUsage(deps.containers, caller.tenant, containerId);
  const before = await measure();
  const [diskUsed = 0] = await Promise.all([deps.runtime.stopping?.measure(row.sandbox_id), sleep(CPU_WINDOW_MS)]);
  const after = await measure();
  const cpusUsed =
    (1000 * ((after.cpu_seconds ?? 0) - (before.cpu_seconds ?? 0))) / (after.measured_at_ms - before.measured_at_ms);
  return [
    {
      timestamp: new Date(after.measured_at_ms),
      timestampUnix: unixSeconds(after.measured_at_ms),
      cpuCount: Math.ceil(cpus),
      cpuUsedPct: Math.min(100, Math.max(0, (100 * cpusUsed) / cpus)),
      memUsed: after.memory_bytes ?? 0,
      memTotal: after.memory_limit_bytes,
      memCache: 0,
      diskUsed,
      diskTotal: diskBytes,
    },
  ];
}
