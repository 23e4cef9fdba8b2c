import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

/** Milliseconds, by the name of whoever took them. */
export type Samples = Record<string, number[]>;

const CALM_WINDOW_MS = 250;
const MAX_BUSY_CORES = 0.3;
const CALM_TIMEOUT_MS = 20_000;

export const percentile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

export const median = (values: number[]): number => percentile(values, 0.5);

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function repeat(count: number, measure: () => Promise<number>): Promise<number[]> {
  const samples: number[] = [];
  while (samples.length < count) samples.push(await measure());
  return samples;
}

const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);

/** Waits out background work, such as a removal or a refill, so that it is not charged to the next contender. */
export async function calm(): Promise<void> {
  for (let waited = 0; waited < CALM_TIMEOUT_MS; waited += CALM_WINDOW_MS) {
    const before = busyMs();
    await sleep(CALM_WINDOW_MS);
    if ((busyMs() - before) / CALM_WINDOW_MS < MAX_BUSY_CORES) return;
  }
  console.error("The machine is busy with other work, which these figures include.");
}

/** Gives each its turn in every round, starting with another each time. A first round warms up, and is not counted. */
export async function inTurns(
  rounds: number,
  turns: Record<string, () => Promise<number | number[]>>,
  { warmUp = true } = {},
): Promise<Samples> {
  const names = Object.keys(turns);
  const samples: Samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = warmUp ? 0 : 1; round <= rounds; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length];
      await calm();
      const taken = await turns[name]();
      if (round > 0) samples[name].push(...[taken].flat());
    }
  }
  return samples;
}
