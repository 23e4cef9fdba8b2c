/** Makes any text one word of a POSIX shell. */
export const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

const PLAIN_WORD = /^[\w@%+=:,./-]+$/;
/** At the start of a line, a shell takes these for an assignment or a keyword, and not for a program. */
const NOT_A_PROGRAM = /=|^(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)$/;

/** Quotes only the words that need it, so that a pattern matches the line as it would match a typed one. */
export const toCommandLine = (words: readonly string[]): string =>
  words
    .map((word, index) => (PLAIN_WORD.test(word) && (index > 0 || !NOT_A_PROGRAM.test(word)) ? word : quote(word)))
    .join(" ");
