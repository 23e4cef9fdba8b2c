import { structuredPatch } from "diff";
import { isText } from "../../util/bytes.js";
import { escapeInvisibleCharacters, oneLine } from "../../util/escape.js";
import type { Change } from "./changes.js";
import type { Version } from "./project-folder.js";
import type { Style } from "./screen.js";

type Line = [text: string, style: Style];

const MAX_TEXT_BYTES = 4 << 20;
/** The cost of a diff grows with the square of this. */
const MAX_EDITS = 2000;
const LINE_STYLES: Record<string, Style> = { "+": "green", "-": "red" };

export function describeChange({ path, ours, theirs, isConflict }: Change): string {
  const verb = !theirs ? "deleted" : ours ? "changed" : "added";
  const wasOther = ours && theirs && ours.kind !== theirs.kind ? ` (was ${ours.kind}, now ${theirs.kind})` : "";
  const isNew = !ours && theirs && theirs.kind !== "file" ? ` (${theirs.kind})` : "";
  return `${verb.padEnd(8)}${oneLine(path)}${wasOther}${isNew}${isConflict ? " (you have changed it too)" : ""}`;
}

/** What copying a change would do to the user's file as it is now. */
export function renderDiff(change: Change): Line[] {
  const { path, ours, theirs } = change;
  const heading: Line = [describeChange(change), "bold"];
  const [before, after] = [textOf(ours), textOf(theirs)];
  if (before === undefined || after === undefined) {
    const [from, to] = [ours, theirs].map((version) => version?.content.length ?? 0);
    return [heading, [`Binary or too large to show: from ${from} to ${to} bytes.`, "dim"]];
  }
  const hunks = structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_EDITS })?.hunks;
  const changed = hunks?.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
    ...lines,
  ]) ?? ["@@ rewritten @@", ...signed("-", before), ...signed("+", after)];
  return [
    heading,
    [`--- ${ours ? `a/${oneLine(path)}` : "/dev/null"}`, "dim"],
    [`+++ ${theirs ? `b/${oneLine(path)}` : "/dev/null"}`, "dim"],
    ...changed.map(
      (line): Line => [
        escapeInvisibleCharacters(line),
        line.startsWith("@") ? "cyan" : (LINE_STYLES[line.charAt(0)] ?? "plain"),
      ],
    ),
  ];
}

const range = (start: number, lines: number): string => `${lines === 0 ? start - 1 : start},${lines}`;

const signed = (sign: string, text: string): string[] =>
  (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => sign + line.replace("\n", ""));

function textOf(version: Version | undefined): string | undefined {
  if (!version) return "";
  const { kind, content } = version;
  if (kind === "link") return `link to ${content}\n`;
  return content.length <= MAX_TEXT_BYTES && isText(content) ? content.toString() : undefined;
}
