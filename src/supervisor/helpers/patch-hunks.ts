import { isDeepStrictEqual } from "node:util";
import { sum } from "../../util/sum.js";
import type { Hunk } from "./patch-format.js";

const BYTE_ORDER_MARK = "\xef\xbb\xbf";
const MAX_SHOWN_LINES = 20;
const MAX_SHOWN_LENGTH = 300;

/** Models copy a line with slips. Lines are compared in each of these forms in turn, the strictest first. */
const FORMS: ((text: string) => string)[] = [
  (text) => text,
  (text) => text.trimEnd(),
  (text) => text.trim(),
  (text) =>
    text
      .trim()
      .replace(/[\u2010-\u2015\u2212]/g, "-")
      .replace(/[\u2018-\u201b]/g, "'")
      .replace(/[\u201c-\u201f]/g, '"')
      .replace(/\s/g, " "),
];

/**
 * Returns a file's content with the hunks applied. It works on bytes, held as Latin-1, so that the lines which stay keep
 * their encoding and their endings.
 */
export function applyHunks(path: string, content: Buffer, hunks: Hunk[]): Buffer {
  const whole = content.toString("latin1");
  const mark = whole.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "";
  const ending = /\r?\n/.exec(whole)?.[0] ?? "\n";
  const lacksLastEnding = whole !== mark && !whole.endsWith("\n");
  const lines = (whole.slice(mark.length) + (lacksLastEnding ? ending : "")).match(/[^\n]*\n/g) ?? [];
  const file = new Lines(lines.map((line) => Buffer.from(line.replace(/\r?\n$/, ""), "latin1").toString()));

  let result = mark;
  let next = 0;
  for (const [index, given] of hunks.entries()) {
    const hunk = withoutSeparator(file, given, next);
    const repeatsAnchors = hunk.anchors.length > 0 && isDeepStrictEqual(hunk.anchors, hunks[index - 1]?.anchors);
    const start = locate(path, file, hunk, next, repeatsAnchors);
    result += lines.slice(next, start).join("");
    next = start;
    for (const { sign, text } of hunk.lines) {
      if (sign === "+") result += Buffer.from(text + ending).toString("latin1");
      else if (sign === " ") result += lines[next];
      if (sign !== "+") next++;
    }
  }
  result += lines.slice(next).join("");
  return Buffer.from(lacksLastEnding ? result.replace(/\r?\n$/, "") : result, "latin1");
}

const oldLines = ({ lines }: Hunk): string[] => lines.filter(({ sign }) => sign !== "+").map(({ text }) => text);

/** An empty line at a hunk's end may be one of the file's, or may only part this hunk from the next. */
function withoutSeparator(file: Lines, hunk: Hunk, from: number): Hunk {
  if (file.find(oldLines(hunk), from) !== undefined) return hunk;
  const end = hunk.lines.findLastIndex(({ sign, text }) => sign !== " " || text !== "") + 1;
  return { ...hunk, lines: hunk.lines.slice(0, end) };
}

/** Returns the index of a hunk's first line, which is at `from` or later. */
function locate(path: string, file: Lines, hunk: Hunk, from: number, repeatsAnchors: boolean): number {
  const expected = oldLines(hunk);
  const anchorAt = findAnchors(path, file, hunk.anchors, from);
  const end = file.texts.length - expected.length;
  if (expected.length === 0) {
    if (anchorAt === undefined || hunk.isAtEnd) return end;
    if (anchorAt + 1 >= from) return anchorAt + 1;
    throw new Error(
      `In ${path}, lines are to be added under "${hunk.anchors.at(-1)}", but an earlier hunk is further down. Put the hunks in the file's order, and give each a line that stays. Nothing was changed.`,
    );
  }

  const earliest = Math.max(from, anchorAt ?? 0, hunk.isAtEnd ? end : 0);
  const start = file.find(expected, earliest);
  // The hunk may mean the function of the hunk before it, and not the next of the same name.
  const nearer = repeatsAnchors && !hunk.isAtEnd ? file.find(expected, from) : undefined;
  if (start !== undefined && nearer !== undefined && nearer < earliest)
    throw new Error(
      `A hunk under "${hunk.anchors.at(-1)}" fits ${path} at line ${nearer + 1} and at line ${start + 1}. Give it more lines that stay, or an @@ line for its class. Nothing was changed.`,
    );
  const found = start ?? nearer;
  if (found === undefined) throw new Error(describeMiss(path, file, expected, earliest));
  return found;
}

/** Returns the index of the last anchor's line. The first may be before `from`, since several hunks can name one class. */
function findAnchors(path: string, file: Lines, anchors: string[], from: number): number | undefined {
  let at: number | undefined;
  for (const anchor of anchors) {
    at =
      at === undefined
        ? (file.findAnchor(anchor, from) ?? file.findAnchor(anchor, 0))
        : file.findAnchor(anchor, at + 1);
    if (at !== undefined) continue;
    const place = anchor === anchors[0] ? "" : ` below "${anchors[0]}"`;
    throw new Error(`${path} has no line "${anchor}"${place}, which follows an @@. Nothing was changed.`);
  }
  return at;
}

function describeMiss(path: string, file: Lines, expected: string[], earliest: number): string {
  const show = (texts: string[]) =>
    texts.slice(0, MAX_SHOWN_LINES).map((text) => `  ${text.slice(0, MAX_SHOWN_LENGTH)}`);
  const earlier = file.find(expected, 0);
  const closest = file.findClosest(expected);
  const hint =
    earlier !== undefined
      ? [
          `They are at line ${earlier + 1}, but must be at line ${earliest + 1} or later. Check the order of the hunks, and their @@ lines.`,
        ]
      : closest === undefined
        ? []
        : [
            `The closest lines, from line ${closest + 1}, are:`,
            ...show(file.texts.slice(closest, closest + expected.length)),
          ];
  return [`These lines of the patch do not match ${path}:`, ...show(expected), ...hint, "Nothing was changed."].join(
    "\n",
  );
}

/** Searches a file's lines. */
class Lines {
  private readonly inForm: string[][] = [];

  constructor(readonly texts: string[]) {}

  find(wanted: string[], from: number): number | undefined {
    for (const [index, form] of FORMS.entries()) {
      this.inForm[index] ??= this.texts.map(form);
      const [texts, needle] = [this.inForm[index], wanted.map(form)];
      for (let start = from; start + needle.length <= texts.length; start++)
        if (needle.every((text, offset) => texts[start + offset] === text)) return start;
    }
    return undefined;
  }

  /** Models often give only the beginning of an anchor's line. */
  findAnchor(anchor: string, from: number): number | undefined {
    const first = (fits: (text: string) => boolean) =>
      this.texts.findIndex((text, at) => at >= from && fits(text.trim()));
    return [first((text) => text === anchor), first((text) => text.startsWith(anchor))].find((at) => at >= 0);
  }

  /** Returns where the beginnings of these lines have most in common with the file's. */
  findClosest(wanted: string[]): number | undefined {
    const needle = wanted.slice(0, MAX_SHOWN_LINES).map((text) => text.trim());
    const texts = this.texts.map((text) => text.trim());
    const scores = texts.map((_, start) =>
      sum(needle.map((text, offset) => commonStart(text, texts[start + offset] ?? ""))),
    );
    const best = scores.reduce((most, score) => Math.max(most, score), 0);
    return best > 0 ? scores.indexOf(best) : undefined;
  }
}

function commonStart(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
