import { unescape as percentDecoded } from "node:querystring";

/**
 * A place in a text where a path under /mnt/data begins. A name can hold any character, so only the real files tell
 * where it ends.
 */
export interface Mention {
  start: number;
  isLink: boolean;
  /** The ways to read it, shortest first. */
  readings: { path: string; end: number }[];
}

const MAX_MENTIONS = 200;

/** A name of 255 bytes takes 765 characters when it is percent-encoded. */
const MAX_PATH_LENGTH = 1024;

const BEGINNING = /(sandbox:\/{0,2}|(?<![\w.~]))(?=\/mnt\/data\/)/g;

/** Where the next character does not carry a name on. Chinese and Japanese follow a word with no space. */
const POSSIBLE_END = /(?![\p{L}\p{N}\p{M}_/%-]|\.[\p{L}\p{N}])|(?<=\w)(?=[\p{sc=Han}\p{sc=Hiragana}\p{sc=Hangul}])/gu;

export function findMentions(text: string): Mention[] {
  const mentions: Mention[] = [];
  for (const { 0: scheme, index: start } of text.matchAll(BEGINNING)) {
    const from = start + scheme.length;
    // The empty pattern matches again just after a scheme.
    if (!scheme && /sandbox:\/{0,2}$/.test(text.slice(Math.max(0, start - 10), start))) continue;
    const [line = ""] = text.slice(from, from + MAX_PATH_LENGTH).split(/[\n\0]/, 1);
    const readings = [...line.matchAll(POSSIBLE_END)].flatMap(({ index }) =>
      spellings(line.slice(0, index)).map((path) => ({ path, end: from + index })),
    );
    if (mentions.push({ start, isLink: scheme !== "", readings }) === MAX_MENTIONS) break;
  }
  return mentions;
}

/** Returns the path read as a URL, as Markdown, and as it is written. */
const spellings = (written: string): string[] => [
  ...new Set([percentDecoded(written), written.replace(/\\([^\p{L}\p{N}])/gu, "$1"), written]),
];
