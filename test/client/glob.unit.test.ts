import { expect, test } from "vitest";
import { Glob } from "../../src/client/files/glob.js";

const matches = (pattern, path) => Glob.parse(pattern).some((glob) => glob.matches(path));

test.for([
  ["out/*.xml", ["out/a.xml", "out/.b.xml"], ["a.xml", "out/deep/a.xml", "x/out/a.xml", "out/A.XML"]],
  ["out", ["out", "out/a", "out/deep/.a"], ["output", "x/out"]],
  ["**/*.{log,txt}", ["a.log", "x/y/a.txt"], ["a.md"]],
  ["!a#+(b)", ["!a#+(b)"], ["c", "!a#b"]],
  ["{1..3}", ["{1..3}"], ["2"]],
  ["a\\*", ["a*"], ["ab"]],
  ["a ", ["a"], ["a "]],
  [".", ["a", ".b/c"], []],
])("%s matches %j and not %j", ([pattern, matching, others]) => {
  expect([...matching, ...others].filter((path) => matches(pattern, path))).toEqual(matching);
});

test("a folder is entered only if something below it can match", () => {
  const [glob] = Glob.parse("a/*/c/**/d");
  expect(["a", "a/b", "a/b/c/x/y", "b", "a/b/x"].map((folder) => glob.mayMatchBelow(folder))).toEqual([
    true,
    true,
    true,
    false,
    false,
  ]);
});

test.for(["", "/etc", "../a", "{a,../b}"])("the pattern %j is refused", (pattern) => {
  expect(() => Glob.parse(pattern)).toThrow("must stay inside");
});
