const HEADER = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----/g;

/** White space, or a line break as JSON escapes it. */
const BREAK = String.raw`(?:\s|\\{1,4}[rn]){0,200}`;
const ENCRYPTION_FIELDS = new RegExp(`${BREAK}Proc-Type: 4,ENCRYPTED${BREAK}DEK-Info: [\\w-]{1,40},\\w{1,64}`, "y");
const BASE64_WORD = new RegExp(`(${BREAK})([A-Za-z0-9+/]*={0,2})`, "y");
const FOOTER = new RegExp(`${BREAK}-----END`, "y");

/** The lines of a key are 64 or 70 characters long, except the last. */
const MIN_FULL_LINE_LENGTH = 32;

/**
 * Masks the body of each private key, and keeps its header and footer. Ordinary words consist of base64 characters
 * too, so a word counts as part of the key only if it looks like one of its lines.
 */
export function maskPrivateKeys(text: string, mask: string): string {
  let masked = "";
  let copiedTo = 0;
  for (const { 0: header, index } of text.matchAll(HEADER)) {
    const body = findBody(text, index + header.length);
    if (!body) continue;
    masked += text.slice(copiedTo, body.start) + mask;
    copiedTo = body.end;
  }
  return masked + text.slice(copiedTo);
}

/** Before a footer, the body is all lines. With no footer, as when output was cut off, it is only the full ones. */
function findBody(text: string, afterHeader: number): { start: number; end: number } | undefined {
  let position = afterHeader + (matchAt(ENCRYPTION_FIELDS, text, afterHeader)?.[0].length ?? 0);
  let start: number | undefined;
  let endOfFullLines: number | undefined;
  let hasShortLine = false;
  for (;;) {
    const [whole = "", space = "", word = ""] = matchAt(BASE64_WORD, text, position) ?? [];
    // Programs have lower-case names, and random base64 almost always has a capital or padding.
    if (!/[A-Z=]/.test(word)) break;
    start ??= position + space.length;
    position += whole.length;
    hasShortLine ||= word.length < MIN_FULL_LINE_LENGTH;
    if (!hasShortLine) endOfFullLines = position;
  }
  const end = matchAt(FOOTER, text, position) ? position : endOfFullLines;
  return start === undefined || end === undefined ? undefined : { start, end };
}

function matchAt(sticky: RegExp, text: string, position: number): RegExpExecArray | null {
  sticky.lastIndex = position;
  return sticky.exec(text);
}
