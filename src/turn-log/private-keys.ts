const HEADER = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----/g;
/** A header, a footer, a line break as JSON escapes it, or a word of base64 characters, which is captured. */
const TOKEN = /-----(?:BEGIN|END)|\\[rn]|([A-Za-z0-9+/]+={0,2})/g;
const BREAK = String.raw`(?:\s|\\{1,4}[rn])`;
const ONLY_BREAKS = new RegExp(`^${BREAK}{0,200}$`);

/** A key's last line can be short. In a command it must stand alone before the footer. */
const LAST_LINE_OF_COMMAND = new RegExp(`(${BREAK}{1,200})([A-Za-z0-9+/]{2,20}={0,2})(?=${BREAK}{0,200}-----END)`, "y");
/** In output it can follow a prefix, such as a line number, and it can be cut off. */
const LAST_LINE_OF_OUTPUT = new RegExp(
  String.raw`(${BREAK}{1,200}[^\n\\]{0,200}?)([A-Za-z0-9+/]{2,20}={0,2})(?=\r?\n|\\|$| +-----END)`,
  "y",
);

const MIN_LINE_LENGTH = 20;
/** Room between two lines of a key, for encryption fields, a prefix, or a note that output was left out. */
const MAX_GAP = 300;

interface Range {
  start: number;
  end: number;
}

/** Masks the lines of each private key. Its header, its footer and any other text among its lines are kept. */
export function maskPrivateKeys(text: string, mask: string, isCommand: boolean): string {
  let masked = "";
  let copiedTo = 0;
  for (const { 0: header, index } of text.matchAll(HEADER)) {
    for (const { start, end } of findKeyLines(text, index + header.length, isCommand)) {
      const between = text.slice(copiedTo, start);
      // Lines that follow each other share one mask.
      if (!masked || !ONLY_BREAKS.test(between)) masked += between + mask;
      copiedTo = end;
    }
  }
  return masked + text.slice(copiedTo);
}

function findKeyLines(text: string, afterHeader: number, isCommand: boolean): Range[] {
  const lines: Range[] = [];
  let position = afterHeader;
  for (let token = matchFrom(TOKEN, text, position); token; token = TOKEN.exec(text)) {
    const { 0: whole, 1: word = "", index: start } = token;
    if (whole.startsWith("-") || start - position > MAX_GAP) break;
    if (word.length < MIN_LINE_LENGTH || !looksRandom(word)) continue;
    position = start + word.length;
    lines.push({ start, end: position });
  }

  const lastLine = isCommand ? LAST_LINE_OF_COMMAND : LAST_LINE_OF_OUTPUT;
  const [, prefix = "", word = ""] = (lines.length > 0 && matchFrom(lastLine, text, position)) || [];
  const start = position + prefix.length;
  return word.length >= 4 && looksRandom(word) ? [...lines, { start, end: start + word.length }] : lines;
}

/** Paths and programs' names consist of base64 characters too, but far fewer of theirs are capitals. */
function looksRandom(word: string): boolean {
  const sample = word.slice(0, 64);
  return word.endsWith("=") || sample.replace(/[^A-Z]/g, "").length >= Math.max(2, sample.length / 8);
}

function matchFrom(pattern: RegExp, text: string, position: number): RegExpExecArray | null {
  pattern.lastIndex = position;
  return pattern.exec(text);
}
