/** One run of changes in a file. */
export interface Hunk {
  /** The texts of its `@@` lines. Each names a line, such as a function's first, that comes before the change. */
  anchors: string[];
  lines: { sign: " " | "-" | "+"; text: string }[];
  isAtEnd: boolean;
}

export type FileChange =
  | { type: "add"; path: string; lines: string[] }
  | { type: "delete"; path: string }
  | { type: "update"; path: string; moveTo: string | undefined; hunks: Hunk[] };

const BEGIN = "*** Begin Patch";
const END = "*** End Patch";
const END_OF_FILE = "*** End of File";
const HEADER = /^\*\*\* (Add|Delete|Update) File:\s*(\S.*)$/;
const MOVE = /^\*\*\* Move to:\s*(\S.*)$/;
/** A unified diff has these. Models count badly, so they are not used. */
const LINE_NUMBERS = /^@@ -\d[\d,]* \+\d[\d,]* @@/;

const EXAMPLE = `${BEGIN}
*** Update File: path/to/file
@@ a line above the change, such as a function's first
 a line that stays
-a line to remove
+a line to add
*** Add File: path/to/new
+its first line
*** Delete File: path/to/old
${END}`;

const malformed = (problem: string): Error =>
  new Error(`${problem} Nothing was changed. A patch has this form:\n${EXAMPLE}`);

const quoted = (line: string): string => JSON.stringify(line.slice(0, 200));

export function parsePatch(patch: string): FileChange[] {
  const lines = patch.trim().split(/\r?\n/);
  if (lines.shift()?.trim() !== BEGIN) throw malformed(`The first line must be "${BEGIN}".`);
  if (lines.pop()?.trim() !== END) throw malformed(`The last line must be "${END}".`);

  const sections: { kind: string; path: string; body: string[] }[] = [];
  for (const line of lines) {
    const [, kind, path] = HEADER.exec(line) ?? [];
    const section = sections.at(-1);
    if (kind && path) sections.push({ kind, path: path.trim(), body: [] });
    else if (section) section.body.push(line);
    else if (line.trim()) throw malformed(`The line ${quoted(line)} comes before any file is named.`);
  }
  if (sections.length === 0) throw malformed("The patch names no file.");

  return sections.map(({ kind, path, body }): FileChange => {
    // Models leave empty lines between files.
    while (body.at(-1) === "") body.pop();
    if (kind === "Add") return { type: "add", path, lines: body.map((line) => parseAddedLine(path, line)) };
    if (kind === "Update") return parseUpdate(path, body);
    if (body.length > 0) throw malformed(`No lines may follow "*** Delete File: ${path}".`);
    return { type: "delete", path };
  });
}

function parseAddedLine(path: string, line: string): string {
  if (line !== "" && !line.startsWith("+"))
    throw malformed(`Each line of the new file ${path} must begin with "+", and ${quoted(line)} does not.`);
  return line.slice(1);
}

function parseUpdate(path: string, body: string[]): FileChange {
  const moveTo = MOVE.exec(body[0] ?? "")?.[1]?.trim();
  const hunks: Hunk[] = [];
  const numbered = new Set<Hunk>();
  const begin = (): Hunk => {
    const hunk = { anchors: [], lines: [], isAtEnd: false };
    hunks.push(hunk);
    return hunk;
  };

  for (const line of body.slice(moveTo ? 1 : 0)) {
    const hunk = hunks.at(-1) ?? begin();
    // An empty line stands for one that stays, whose space an editor has trimmed.
    const sign = line[0] ?? " ";
    if (line.startsWith("@@")) {
      const next = hunk.lines.length > 0 ? begin() : hunk;
      const anchor = line.slice(2).trim();
      if (LINE_NUMBERS.test(line)) numbered.add(next);
      else if (anchor) next.anchors.push(anchor);
    } else if (line.trim() === END_OF_FILE) hunk.isAtEnd = true;
    else if (sign === " " || sign === "-" || sign === "+") hunk.lines.push({ sign, text: line.slice(1) });
    else throw malformed(`In ${path}, the line ${quoted(line)} must begin with a space, "-", "+" or "@@".`);
  }
  if ([...numbered].some(({ lines }) => lines.every(({ sign }) => sign === "+")))
    throw malformed(
      `In ${path}, a hunk is placed only by line numbers, which are not read. Give it a line that stays.`,
    );
  if (!moveTo && !hunks.some((hunk) => hunk.lines.some(({ sign }) => sign !== " ")))
    throw malformed(`The update of ${path} has no line that begins with "-" or "+".`);
  return { type: "update", path, moveTo, hunks: hunks.filter((hunk) => hunk.lines.length > 0) };
}
