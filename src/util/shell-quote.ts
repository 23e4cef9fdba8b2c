/** Makes any text one word of a POSIX shell. */
export const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

export const quoteAll = (words: readonly string[]): string => words.map(quote).join(" ");

/** Undoes `quoteAll`. Returns nothing for any other text. */
export function unquoteAll(line: string): string[] | undefined {
  if (!line.startsWith("'")) return undefined;
  // No word of a shell holds a NUL, so it can stand for a word's own quotes while the line is split.
  const pieces = line.slice(1, -1).replaceAll("'\\''", "\0").split("' '");
  const words = pieces.map((piece) => piece.replaceAll("\0", "'"));
  return quoteAll(words) === line ? words : undefined;
}

const PLAIN_WORD = /^[\w@%+=:,./-]+$/;
/** At the start of a line, a shell takes these for an assignment or a keyword, and not for a program. */
const NOT_A_PROGRAM = /=|^(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)$/;

/** Quotes only the words that need it, so that a pattern matches the line as it would match a typed one. */
export const toCommandLine = (words: readonly string[]): string =>
  words
    .map((word, index) => (PLAIN_WORD.test(word) && (index > 0 || !NOT_A_PROGRAM.test(word)) ? word : quote(word)))
    .join(" ");
