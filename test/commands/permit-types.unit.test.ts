import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runProgram } from "../support/run-program.js";

test("the compiler refuses to start a program without a permit", async () => {
  const folder = "test/fixtures/without-permit";
  const lines = readFileSync(`${folder}/attempts.ts`, "utf8").split("\n");
  const marked = lines.flatMap((line, index) => (line.endsWith("// refused") ? index + 1 : []));

  const { stdout } = await runProgram("node_modules/.bin/tsc", ["-p", folder]);
  expect([...stdout.matchAll(/attempts\.ts\((\d+),/g)].map(([, line]) => Number(line))).toEqual(marked);
});
