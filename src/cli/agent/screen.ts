import { escapeControlCharacters } from "../../util/escape.js";

const STYLES = { plain: "", bold: "1", dim: "2", red: "31", green: "32", yellow: "33", cyan: "36" };
export type Style = keyof typeof STYLES;

/** All that the agent prints. Answers go to stdout and the work to stderr, so that a script can take the answer alone. */
export class Screen {
  /** What wrote the line that is still open, if one is. */
  private open: { stream: NodeJS.WriteStream; source: string } | undefined;
  /** A piece can end between the two halves of a Windows line end. */
  private heldReturn = "";
  private readonly warned = new Set<string>();

  /** Continues the open line if the same source wrote it. Each new line begins with the gutter. */
  stream(
    source: string,
    piece: string,
    { gutter = "", style = "plain" as Style, stream = process.stderr as NodeJS.WriteStream } = {},
  ): void {
    if (this.open?.source !== source) this.endLine();
    const text = this.heldReturn + piece;
    this.heldReturn = text.endsWith("\r") ? "\r" : "";
    const lines = escapeControlCharacters(this.heldReturn ? text.slice(0, -1) : text).match(/[^\n]*\n|[^\n]+/g) ?? [];
    if (lines.length === 0) return;
    const shown = lines.map((line, index) => (index === 0 && this.open ? line : gutter + line)).join("");
    stream.write(paint(stream, style, shown));
    this.open = shown.endsWith("\n") ? undefined : { stream, source };
  }

  line(text: string, style: Style = "plain", stream: NodeJS.WriteStream = process.stderr): void {
    this.endLine();
    stream.write(`${paint(stream, style, escapeControlCharacters(text))}\n`);
  }

  warnOnce(message: string): void {
    if (!this.warned.has(message)) this.line(`Warning: ${message}`, "yellow");
    this.warned.add(message);
  }

  endLine(): void {
    this.open?.stream.write("\n");
    this.open = undefined;
    this.heldReturn = "";
  }
}

const paint = (stream: NodeJS.WriteStream, style: Style, text: string): string =>
  style !== "plain" && stream.isTTY && stream.hasColors() ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
