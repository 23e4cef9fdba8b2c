/** The characters with which text from a model or a sandbox could control a terminal. */

const CONTROL_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
/** Control characters, and also those that take no space or look like a plain space. */
const INVISIBLE_CHARACTERS = /(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

function spell(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x20 || code === 0x7f) return `^${String.fromCharCode(code ^ 0x40)}`;
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** Escapes prose and output. Joined emoji and Windows line ends are left readable. */
export const escapeControlCharacters = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(CONTROL_CHARACTERS, spell);

/** Escapes text that a person is asked to approve, so that nothing in it is hidden. */
export const escapeInvisibleCharacters = (text: string): string => text.replace(INVISIBLE_CHARACTERS, spell);

export const oneLine = (text: string): string => escapeInvisibleCharacters(text).replace(/[\n\t]/g, spell);

/** JSON leaves some control characters bare. Escaping them changes no value. */
export const escapeJsonControls = (json: string): string =>
  json.replace(CONTROL_CHARACTERS, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Prefixes every line, so that none can pass for a line of Shellyard's own. */
export const prefixLines = (text: string, first: string, rest = first): string =>
  first + text.replaceAll("\n", `\n${rest}`);

export const showCommand = (command: string): string => prefixLines(escapeInvisibleCharacters(command), "$ ", "> ");
