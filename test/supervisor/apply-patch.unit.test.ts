import { linkSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { applyPatch } from "../../src/supervisor/helpers/patch-files.js";
import { parsePatch } from "../../src/supervisor/helpers/patch-format.js";
import { applyHunks } from "../../src/supervisor/helpers/patch-hunks.js";
import { folderWith } from "../support/folder.js";

const patchOf = (body) => `*** Begin Patch\n${body}\n*** End Patch\n`;
const update = (content, body) =>
  applyHunks("f", Buffer.from(content), parsePatch(patchOf(`*** Update File: f\n${body}`))[0].hunks);

const apply = (dir, body) => applyPatch(parsePatch(patchOf(body.replaceAll("DIR", dir))));
const contentsOf = (dir) =>
  Object.fromEntries(
    readdirSync(dir, { recursive: true }).map((path) => [
      path,
      statSync(join(dir, path)).isFile() ? readFileSync(join(dir, path), "utf8") : "folder",
    ]),
  );

test.for([
  ["a line between its neighbours", "a\nb\nc\n", "@@\n a\n-b\n+B\n c", "a\nB\nc\n"],
  ["with no @@", "a\nb\n", "-b\n+B", "a\nB\n"],
  [
    "the second of two equal lines, by its anchor",
    "def f():\n  x\ndef g():\n  x\n",
    "@@ def g\n-  x\n+  y",
    "def f():\n  x\ndef g():\n  y\n",
  ],
  ["by two anchors", "A\nf\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", "A\nf\nx\nB\nf\ny\n"],
  ["with the anchor repeated as context", "f\nx\n", "@@ f\n f\n-x\n+y", "f\ny\n"],
  ["twice under one anchor", "f\na\nb\nc\n", "@@ f\n-a\n+A\n@@ f\n-c\n+C", "f\nA\nb\nC\n"],
  [
    "twice under an anchor that a later line has too",
    "f\na\nb\nf\nc\n",
    "@@ f\n-a\n+A\n@@ f\n-b\n+B",
    "f\nA\nB\nf\nc\n",
  ],
  ["with a blank line between the hunks", "a\nb\nc\n", "-a\n+A\n\n@@\n-c\n+C", "A\nb\nC\n"],
  ["at the end of the file", "x\na\nx\n", "-x\n+y\n*** End of File", "x\na\ny\n"],
  ["by adding to the end", "a\n", "@@\n+b", "a\nb\n"],
  ["by adding under an anchor", "a\nc\n", "@@ a\n+b", "a\nb\nc\n"],
  ["that is empty", "", "+a", "a\n"],
  ["with a unified diff's numbers", "a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B", "a\nB\n"],
  ["with a blank line that lacks its space", "a\n\nb\n", " a\n\n-b\n+B", "a\n\nB\n"],
  ["and keeps the context that the patch has copied loosely", "\t“a” \nb\n", '  "a"\n-b\n+B', "\t“a” \nB\n"],
  ["where it matches exactly, before where it matches loosely", " a\na\n", "-a\n+A", " a\nA\n"],
  ["from Windows", "\ufeffa\r\nb\r\n", "-a\n+é\n+c", "\ufeffé\r\nc\r\nb\r\n"],
  ["with no last line ending", "a\nb", " b\n+c", "a\nb\nc"],
])("a hunk changes a file %s", ([, content, body, expected]) => {
  expect(String(update(content, body))).toBe(expected);
});

test("bytes that are not UTF-8 stay as they are", () => {
  expect(update(Buffer.from("caf\xe9\nb\n", "latin1"), "-b\n+B").toString("latin1")).toBe("caf\xe9\nB\n");
});

test("a patch with the whole file as its context gives exactly the new file", () => {
  const line = fc.tuple(
    fc.constantFrom(" ", "-", "+"),
    fc.constantFrom("", " ", "a", "-a", "@@", "*** End of File!", "é"),
  );
  const side = (lines, other) => lines.flatMap(([sign, text]) => (sign === other ? [] : `${text}\n`)).join("");
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const all = [...lines, ["+", "new"]];
      expect(String(update(side(all, "+"), all.map((parts) => parts.join("")).join("\n")))).toBe(side(all, "-"));
    }),
    { seed: 1 },
  );
});

test("a miss shows the lines that did not match, and the file's closest", () => {
  expect(() => update("one\nlimit = 10\nthree\n", "-limit = 20\n+limit = 30\n three")).toThrow(
    "These lines of the patch do not match f:\n  limit = 20\n  three\nThe closest lines, from line 2, are:\n  limit = 10\n  three\nNothing was changed.",
  );
  expect(() => update("a\nb\n", "-b\n+B\n@@\n-a\n+A")).toThrow("They are at line 1, but must be at line 3 or later");
  expect(() => update("a\n", "@@ def f():\n-a")).toThrow('f has no line "def f():"');
});

test.for([
  ["a second anchor that is only above the first", "A\nf\nx\nB\nx\n", "@@ B\n@@ f\n-x\n+y", 'no line "f" below "B"'],
  ["an addition above the hunk before it", "A\nB\nx\ny\n", "@@ B\n-x\n+X\n@@ A\n+new", "in the file's order"],
  ["two functions that fit", "f\na\nb\nf\nb\n", "@@ f\n-a\n+A\n@@ f\n-b\n+B", "at line 3 and at line 5"],
  ["line numbers alone", "a\nb\n", "@@ -1,0 +2,1 @@\n+new", "only by line numbers"],
])("a hunk is not placed by %s", ([, content, body, reason]) => {
  expect(() => update(content, body)).toThrow(reason);
});

test.for([
  ["--- a\n+++ b", "first line must be"],
  ["*** Begin Patch\n*** Add File: a\n+cut off", "last line must be"],
  [patchOf(""), "names no file"],
  [patchOf("text"), "comes before any file"],
  [patchOf("*** Add File: a\nno sign"), 'must begin with "+"'],
  [patchOf("*** Update File: a\nno sign"), "must begin with a space"],
  [patchOf("*** Update File: a\n only context"), "has no line that begins"],
  [patchOf("*** Delete File: a\n-a"), "No lines may follow"],
])("%j is refused with an example", ([patch, problem]) => {
  expect(() => parsePatch(patch)).toThrow(problem);
  expect(() => parsePatch(patch)).toThrow("*** Update File: path/to/file");
});

test("files are added, updated twice, moved with their mode, deleted, and written through a link", () => {
  const dir = folderWith({ "run.sh": "a\n", old: "old\n", target: "t\n" });
  symlinkSync("target", join(dir, "link"));
  const summary = apply(
    dir,
    `*** Add File: DIR/new/deep\n+1\n\n*** Update File: DIR/new/deep\n+2
*** Update File: DIR/run.sh\n*** Move to: DIR/bin/run\n-a\n+b\n*** Delete File: DIR/old\n*** Update File: DIR/link\n-t\n+T`,
  );
  expect(summary.map((line) => line[0]).join("")).toBe("AMMDM");
  expect(contentsOf(dir)).toEqual({
    new: "folder",
    "new/deep": "1\n2\n",
    bin: "folder",
    "bin/run": "b\n",
    link: "T\n",
    target: "T\n",
  });
  expect(statSync(join(dir, "bin/run")).mode & 0o111).toBe(0o111);
});

test.for([
  ["a hunk misses", "*** Update File: DIR/b\n-absent"],
  ["a file is missing", "*** Delete File: DIR/absent"],
  ["a move would overwrite", "*** Update File: DIR/b\n*** Move to: DIR/a"],
  ["a folder cannot be made", "*** Add File: DIR/b/c\n+c"],
  ["a path is both a file and a folder", "*** Add File: DIR/x\n+x\n*** Add File: DIR/x/y\n+y"],
])("nothing changes if %s", ([, last]) => {
  const files = { a: "a\n", b: "b\n", c: "c\n" };
  const dir = folderWith(files);
  const first = "*** Update File: DIR/a\n-a\n+A\n*** Delete File: DIR/c\n*** Add File: DIR/new/d\n+d";
  expect(() => apply(dir, `${first}\n${last}`)).toThrow("Nothing was changed");
  expect(contentsOf(dir)).toEqual(files);
});

test("two names of one file are one file", () => {
  const dir = folderWith({ "real/a": "a\n", source: "s\n" });
  symlinkSync("real", join(dir, "link"));
  linkSync(join(dir, "real/a"), join(dir, "hard"));
  expect(() =>
    apply(dir, "*** Update File: DIR/source\n*** Move to: DIR/real/n\n*** Add File: DIR/link/n\n+n"),
  ).toThrow("twice");
  apply(dir, "*** Update File: DIR/link/a\n+b\n*** Update File: DIR/real/a\n+c");
  expect(contentsOf(dir)).toMatchObject({ hard: "a\nb\nc\n", source: "s\n" });
});
