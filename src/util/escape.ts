/** Text from a model or a sandbox must not steer the terminal, so whatever could is spelled out. */

const CONTROL_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
/** Also all that takes no room, or passes for a plain space. */
const INVISIBLE_CHARACTERS = /(?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

function spell(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x20 || code === 0x7f) return `^${String.fromCharCode(code ^ 0x40)}`;
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** For prose and output, where joined emoji and Windows line ends are at home. */
export const escapeControlCharacters = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(CONTROL_CHARACTERS, spell);

/** For what a person is asked to approve. */
export const escapeInvisibleCharacters = (text: string): string => text.replace(INVISIBLE_CHARACTERS, spell);

export const oneLine = (text: string): string => escapeInvisibleCharacters(text).replace(/[\n\t]/g, spell);

/** JSON leaves some control characters bare. Escaping them changes no value. */
export const escapeJsonControls = (json: string): string =>
  json.replace(CONTROL_CHARACTERS, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Marks every line, so that none can pass for one of ours. */
export const prefixLines = (text: string, first: string, rest = first): string =>
  first + text.replaceAll("\n", `\n${rest}`);

export const showCommand = (command: string): string => prefixLines(escapeInvisibleCharacters(command), "$ ", "> ");
