import { escapeControlCharacters } from "../../util/escape.js";

const ESCAPE = "\u001b";
/** Colours, and hiding or showing the cursor. */
const STYLES = new RegExp(`${ESCAPE}\\[([\\d;]*m|\\?25[hl])`, "g");
/** Going to the start of the line, going back by one, and erasing the line or its rest. */
const MOVES = new RegExp(`(\r|[\b]|${ESCAPE}\\[[01]?G|${ESCAPE}\\[[02]?K)`);

/** Output as a terminal would leave it, so that a progress bar is one line. Other control characters are spelled out. */
export const asOnTerminal = (output: string): string =>
  escapeControlCharacters(output.replace(STYLES, "").split("\n").map(drawLine).join("\n"));

function drawLine(written: string): string {
  if (!MOVES.test(written)) return written;
  const cells: string[] = [];
  let column = 0;
  for (const [index, part] of written.split(MOVES).entries()) {
    if (index % 2 === 0) for (const character of part) cells[column++] = character;
    else if (part === "\b") column = Math.max(0, column - 1);
    else if (part.endsWith("2K")) cells.length = 0;
    else if (part.endsWith("K")) cells.length = Math.min(cells.length, column);
    else column = 0;
  }
  return Array.from(cells, (cell) => cell ?? " ").join("");
}
