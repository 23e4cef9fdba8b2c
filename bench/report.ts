import { median, percentile, type Samples } from "./measure.js";

const PEERS = ["dockerode", "Testcontainers", "Agents SDK"];
/** The Agents SDK keeps its files in a folder of the host. */
const MOVE_FILES_THROUGH_ENGINE = PEERS.slice(0, 2);

const figure = (value: number) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const spread = (samples?: number[]) =>
  samples ? `${figure(median(samples))} (${figure(percentile(samples, 0.95))})` : "–";
const line = (cells: string[]) => `| ${cells.join(" | ")} |`;
const table = (head: string[], rows: string[][]) =>
  rows.length === 0 ? [] : [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line), ""];

/** Collects rows, and prints them as the tables of docs/operations/performance.md. The targets that were missed follow. */
export class Report {
  private readonly compared: string[][] = [];
  private readonly profile: string[][] = [];
  private parties: string[] = [];
  private readonly alone: string[][] = [];
  private readonly missed: string[][] = [];

  /** `minSpeed` is the target: the median of the fastest peer that goes through the engine, over Shellyard's. */
  compare(work: string, own: number[], peers: Samples, minSpeed = 0, { movesFiles = false } = {}): void {
    const rivals = movesFiles ? MOVE_FILES_THROUGH_ENGINE : PEERS;
    const speed = Math.min(...rivals.flatMap((name) => (peers[name] ? median(peers[name]) : []))) / median(own);
    if (speed < minSpeed) this.missed.push([work, `at least ${minSpeed}×`]);
    const cells = [work, spread(own), ...PEERS.map((name) => spread(peers[name])), `${figure(speed)}×`];
    this.add(this.compared, cells);
  }

  /** `max` is the target for the ratio of the medians. */
  ratio(work: string, samples: number[], baseline: number[], max = Infinity): void {
    const ratio = median(samples) / median(baseline);
    const shown = `${spread(samples)} ms against ${spread(baseline)}: ${figure(ratio)}×`;
    if (ratio >= max) this.missed.push([work, `under ${max}×`]);
    this.add(this.alone, [work, shown]);
  }

  value(work: string, value: number, unit: string, max = Infinity): void {
    if (value >= max) this.missed.push([work, `under ${max} ${unit}`]);
    this.add(this.alone, [work, `${figure(value)} ${unit}`]);
  }

  cpu(work: string, spent: Record<string, number>): void {
    this.parties = Object.keys(spent);
    this.add(this.profile, [work, ...Object.values(spent).map(figure)]);
  }

  toString(): string {
    return [
      ...table(["Work, in ms: median (p95)", "Shellyard", ...PEERS, "Speed"], this.compared),
      ...table(["Shellyard alone", "Measured"], this.alone),
      ...table(["CPU time, in ms", ...this.parties], this.profile),
      ...table(["Missed", "Target"], this.missed),
    ].join("\n");
  }

  private add(rows: string[][], cells: string[]): void {
    rows.push(cells);
    console.error(line(cells));
  }
}
