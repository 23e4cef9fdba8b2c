import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Outcome } from "../channel/messages.js";
import type { Containers } from "../containers/containers.js";
import { REPAIRS } from "../models/repairs/repair.js";
import type { ErrorCode } from "../protocol/error-codes.js";
import type { ApiError } from "../protocol/errors.js";
import type { Pool } from "../sandbox/pool.js";
import type { TurnEvent } from "../turn-log/record.js";
import type { TurnLog } from "../turn-log/writer.js";
import { waitAtMost } from "../util/signals.js";

const SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 600];

const STORE_TIMEOUT_MS = 1000;

/** The errors that count as refusals. Malformed requests and failures do not. */
const REFUSALS: ErrorCode[] = [
  "invalid_api_key",
  "forbidden",
  "host_not_allowed",
  "rate_limit_exceeded",
  "insufficient_quota",
  "capacity_exceeded",
  "limit_exceeded",
  "too_large",
];

function outcomeLabel(outcome: Outcome): string {
  if (outcome.type === "timeout") return "timeout";
  return outcome.exit_code === 0 ? "success" : outcome.exit_code === -1 ? "unknown" : "failure";
}

/** No label holds text that a client chose, so the number of series is fixed and no tenant shows in them. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly requests = this.histogram("http_request", "Time to answer a request", ["method", "route", "status"]);
  private readonly starts = this.histogram("container_start", "Time until a new container's sandbox is up", ["pool"]);
  private readonly wakes = this.histogram("container_wake", "Time until a parked container's sandbox is up", []);
  private readonly parkings = this.counter("parkings", "Containers that were parked, or given up at a bound", "event", [
    "parked",
    "evicted",
  ]);
  private readonly commands = this.histogram("command", "Time that a command ran", ["outcome"]);
  private readonly steps = this.histogram("model_step", "Time of one call of a model", []);
  private readonly responses = this.counter("responses", "Responses that have ended", "status", [
    "completed",
    "incomplete",
    "failed",
    "cancelled",
  ]);
  private readonly approvals = this.counter("approvals", "Approvals that reached each status", "status", [
    "pending",
    "approved",
    "rejected",
    "expired",
    "cancelled",
  ]);
  private readonly tokens = this.counter("tokens", "Tokens of model steps", "direction", ["input", "output"]);
  private readonly repairs = this.counter(
    "model_repairs",
    "Repairs of a model's answer or of a request to it",
    "repair",
    REPAIRS,
  );
  private readonly refusals = this.counter(
    "refusals",
    "Requests, commands and connections that were refused",
    "reason",
    [...REFUSALS, "policy", "network"],
  );
  private hasProcessMetrics = false;

  constructor({ containers, pool, turnLog }: { containers: Containers; pool: Pool; turnLog: TurnLog }) {
    for (const pool of ["hit", "miss"]) this.starts.zero({ pool });
    for (const outcome of ["success", "failure", "timeout", "unknown"]) this.commands.zero({ outcome });
    containers.activity
      .on("started", ({ wasWarm, ms }) => this.starts.observe({ pool: wasWarm ? "hit" : "miss" }, ms / 1000))
      .on("woke", ({ ms }) => this.wakes.observe(ms / 1000))
      .on("parked", () => this.parkings.inc({ event: "parked" }))
      .on("evicted", () => this.parkings.inc({ event: "evicted" }))
      .on("result", ({ outcome, duration_ms }) =>
        this.commands.observe({ outcome: outcomeLabel(outcome) }, duration_ms / 1000),
      );
    turnLog.written.on("event", (event) => this.count(event));

    const registers = [this.registry];
    new Gauge({
      name: "shellyard_containers",
      help: "Running containers",
      registers,
      collect() {
        this.set(containers.running.length);
      },
    });
    for (const [measure, help] of [
      ["containers", "Parked containers, of all servers"],
      ["bytes", "Disk that parked containers take, of all servers"],
    ] as const) {
      new Gauge({
        name: `shellyard_parked_${measure}`,
        help,
        registers,
        async collect() {
          // The other metrics matter most when the database is down.
          await waitAtMost(
            containers.parking.parked.totalUse().then(
              (total) => this.set(total[measure]),
              () => {},
            ),
            STORE_TIMEOUT_MS,
          );
        },
      });
    }
    new Gauge({
      name: "shellyard_pool_sandboxes",
      help: "Sandboxes that are warm",
      labelNames: ["image"],
      registers,
      collect() {
        for (const { image, count } of pool.warmCounts) this.set({ image }, count);
      },
    });
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  render(): Promise<string> {
    // Watching the event loop keeps waking the process, so it waits until somebody reads it.
    if (!this.hasProcessMetrics) collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    this.hasProcessMetrics = true;
    return this.registry.metrics();
  }

  countRequest(labels: { method: string; route: string; status: number | string }, ms: number): void {
    this.requests.observe(labels, ms / 1000);
  }

  countError({ code }: ApiError): void {
    if (code && REFUSALS.some((refusal) => refusal === code)) this.refusals.inc({ reason: code });
  }

  private count(event: TurnEvent): void {
    if (event.type === "ending") this.responses.inc({ status: event.status });
    else if (event.type === "approval") this.approvals.inc({ status: event.status });
    else if (event.type === "denial") this.refusals.inc({ reason: "policy" });
    else if (event.type === "network_refusal") this.refusals.inc({ reason: "network" });
    else if (event.type === "repair") this.repairs.inc({ repair: event.name });
    else if (event.type === "model_step") this.steps.observe(event.duration_ms / 1000);

    if (!("usage" in event) || !event.usage) return;
    for (const direction of ["input", "output"] as const)
      this.tokens.inc({ direction }, Math.max(0, event.usage[direction]));
  }

  private histogram(name: string, help: string, labelNames: string[]): Histogram {
    return new Histogram({
      name: `shellyard_${name}_seconds`,
      help,
      labelNames,
      buckets: SECONDS,
      registers: [this.registry],
    });
  }

  /** Each value starts at 0, or a rate would miss its first event. */
  private counter(name: string, help: string, label: string, values: readonly string[]): Counter {
    const counter = new Counter({
      name: `shellyard_${name}_total`,
      help,
      labelNames: [label],
      registers: [this.registry],
    });
    for (const value of values) counter.inc({ [label]: value }, 0);
    return counter;
  }
}
