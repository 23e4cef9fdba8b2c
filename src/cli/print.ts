import type { Outcome } from "../channel/messages.js";
import { escapeControlCharacters, escapeJsonControls, oneLine } from "../util/escape.js";

/** For Shellyard's own words beside a command's output. */
export const say = (text: string): void => console.error(`shellyard: ${escapeControlCharacters(text)}`);

export const warn = (text: string): void => say(`Warning: ${text}`);

export const printJson = (value: unknown): void => console.log(escapeJsonControls(JSON.stringify(value, null, 2)));

export function printTable(header: string[], rows: string[][]): void {
  const lines = [header, ...rows].map((cells) => cells.map(oneLine));
  const widths = header.map((_, column) => lines.reduce((max, cells) => Math.max(max, cells[column]?.length ?? 0), 0));
  for (const cells of lines) {
    const padded = cells.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    console.log(padded.join("  ").trimEnd());
  }
}

/** Swedish dates are ISO 8601's, in local time. */
export const localTime = (time: string | number): string => new Date(time).toLocaleString("sv");

/** Describes an outcome in words, or returns nothing for a success. */
export const describeFailure = (outcome: Outcome): string | undefined =>
  outcome.type === "timeout" ? "timed out" : outcome.exit_code === 0 ? undefined : `exit code ${outcome.exit_code}`;
