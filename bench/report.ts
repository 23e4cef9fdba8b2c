import { median, percentile, type Samples } from "./measure.js";

export const PEERS = ["dockerode", "Testcontainers", "Agents SDK"];

const figure = (value: number) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const spread = (samples?: number[]) =>
  samples ? `${figure(median(samples))} (${figure(percentile(samples, 0.95))})` : "–";
const verdict = (target: string, isMet: boolean) => `${target}: ${isMet ? "met" : "**missed**"}`;
const line = (cells: string[]) => `| ${cells.join(" | ")} |`;
const table = (head: string[], rows: string[][]) =>
  rows.length === 0 ? [] : [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line), ""];

/** Collects rows, and prints them as the tables of docs/performance.md. */
export class Report {
  private readonly compared: string[][] = [];
  private readonly profile: string[][] = [];
  private parties: string[] = [];
  private readonly alone: string[][] = [];

  /** `minSpeed` is the target: the fastest peer's median over Shellyard's. */
  compare(work: string, own: number[], peers: Samples, minSpeed?: number): void {
    const speed = Math.min(...PEERS.flatMap((name) => (peers[name] ? median(peers[name]) : []))) / median(own);
    const target = minSpeed ? verdict(`${minSpeed}×`, speed >= minSpeed) : "";
    const cells = [work, spread(own), ...PEERS.map((name) => spread(peers[name])), `${figure(speed)}×`, target];
    this.add(this.compared, cells);
  }

  /** `max` is the target for the ratio of the medians. */
  ratio(work: string, samples: number[], baseline: number[], max?: number): void {
    const ratio = median(samples) / median(baseline);
    const shown = `${spread(samples)} ms against ${spread(baseline)}: ${figure(ratio)}×`;
    this.add(this.alone, [work, shown, max ? verdict(`under ${max}×`, ratio < max) : ""]);
  }

  value(work: string, value: number, unit: string, max?: number): void {
    const target = max ? verdict(`under ${max} ${unit}`, value < max) : "";
    this.add(this.alone, [work, `${figure(value)} ${unit}`, target]);
  }

  cpu(work: string, spent: Record<string, number>): void {
    this.parties = Object.keys(spent);
    this.add(this.profile, [work, ...Object.values(spent).map(figure)]);
  }

  toString(): string {
    return [
      ...table(["Work, in ms: median (p95)", "Shellyard", ...PEERS, "Speed", "Target"], this.compared),
      ...table(["Shellyard alone", "Measured", "Target"], this.alone),
      ...table(["CPU time, in ms", ...this.parties], this.profile),
    ].join("\n");
  }

  private add(rows: string[][], cells: string[]): void {
    rows.push(cells);
    console.error(line(cells));
  }
}
