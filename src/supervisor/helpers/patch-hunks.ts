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
  for (const hunk of hunks) {
    const start = locate(path, file, hunk, next);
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

/** Returns the index of a hunk's first line, which is at `from` or later. */
function locate(path: string, file: Lines, { anchors, lines, isAtEnd }: Hunk, from: number): number {
  const expected = lines.filter(({ sign }) => sign !== "+").map(({ text }) => text);
  let anchorAt: number | undefined;
  for (const anchor of anchors) {
    // Several hunks in one function may each name it.
    anchorAt = file.findAnchor(anchor, anchorAt === undefined ? from : anchorAt + 1) ?? file.findAnchor(anchor, 0);
    if (anchorAt === undefined)
      throw new Error(`${path} has no line "${anchor}", which follows an @@. Nothing was changed.`);
  }
  const end = file.texts.length - expected.length;
  if (expected.length === 0) return anchorAt === undefined || isAtEnd ? end : Math.max(from, anchorAt + 1);

  const earliest = Math.max(from, anchorAt ?? 0, isAtEnd ? end : 0);
  const start = file.find(expected, earliest);
  if (start === undefined) throw new Error(describeMiss(path, file, expected, earliest));
  return start;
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
