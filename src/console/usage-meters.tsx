import { useEffect, useRef, useState } from "preact/hooks";
import type { Container, ContainerUsage } from "../protocol/containers.js";
import { formatBytes } from "./format.js";
import { useLoaded } from "./hooks.js";

const POLL_MS = 2000;

/** Each reading is a request, so only the rows that are on the screen take readings. */
export function UsageMeters({ container: { id, cpus } }: { container: Container }) {
  const box = useRef<HTMLDivElement>(null);
  const [isOnScreen, setOnScreen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setOnScreen(entries.at(-1)?.isIntersecting ?? false));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const { data, error } = useLoaded<ContainerUsage>(isOnScreen ? `/containers/${id}/usage` : undefined, POLL_MS);
  const usage = error ? undefined : data;
  const cores = useCoresInUse(usage);
  const memory = usage?.memory_bytes ?? undefined;
  return (
    <div class="meters" ref={box} title={error}>
      <Meter name="CPU" value={cores} max={cpus} show={(value) => `${Math.round(100 * value)}%`} />
      <Meter name="Memory" value={memory} max={usage?.memory_limit_bytes ?? 1} show={formatBytes} />
    </div>
  );
}

/** Works out the cores in use from the difference between two readings. */
function useCoresInUse(usage: ContainerUsage | undefined): number | undefined {
  const previous = useRef<ContainerUsage | undefined>(undefined);
  const [cores, setCores] = useState<number>();
  useEffect(() => {
    const before = previous.current;
    previous.current = usage;
    if (!usage?.cpu_seconds || !before?.cpu_seconds) return setCores(undefined);
    const seconds = (usage.measured_at_ms - before.measured_at_ms) / 1000;
    if (seconds > 0) setCores(Math.max(0, usage.cpu_seconds - before.cpu_seconds) / seconds);
  }, [usage]);
  return cores;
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
