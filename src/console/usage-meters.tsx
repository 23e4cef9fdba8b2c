import { useMemo, useRef } from "preact/hooks";
import type { Overview } from "../protocol/watching.js";
import { formatBytes } from "./format.js";

export interface Reading {
  cores: number | undefined;
  memoryBytes: number | undefined;
  memoryLimitBytes: number;
}

/** What each container uses, by id. The cores in use come from the difference between two answers. */
export function useReadings(usage: Overview["usage"]): Map<string, Reading> {
  const previous = useRef(new Map<string, Overview["usage"][number]>());
  return useMemo(() => {
    const earlier = previous.current;
    previous.current = new Map(usage.map((now) => [now.container_id, now]));
    const readings = usage.map((now): [string, Reading] => {
      const before = earlier.get(now.container_id);
      const seconds = before ? (now.measured_at_ms - before.measured_at_ms) / 1000 : 0;
      const used = now.cpu_seconds && before?.cpu_seconds ? now.cpu_seconds - before.cpu_seconds : undefined;
      const cores = used !== undefined && seconds > 0 ? Math.max(0, used) / seconds : undefined;
      return [
        now.container_id,
        { cores, memoryBytes: now.memory_bytes ?? undefined, memoryLimitBytes: now.memory_limit_bytes },
      ];
    });
    return new Map(readings);
  }, [usage]);
}

export function UsageMeters({ reading, cpus }: { reading: Reading | undefined; cpus: number }) {
  return (
    <div class="meters">
      <Meter name="CPU" value={reading?.cores} max={cpus} show={(value) => `${Math.round(100 * value)}%`} />
      <Meter name="Memory" value={reading?.memoryBytes} max={reading?.memoryLimitBytes ?? 1} show={formatBytes} />
    </div>
  );
}

interface MeterProps {
  name: string;
  value: number | undefined;
  max: number;
  show(value: number): string;
}

function Meter({ name, value, max, show }: MeterProps) {
  return (
    <div class="meter">
      <span class="faint">{name}</span> <span>{value === undefined ? "–" : show(value)}</span>
      <meter aria-label={name} value={value ?? 0} max={max} high={0.85 * max} optimum={0} />
    </div>
  );
}
