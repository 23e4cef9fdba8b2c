import { expect, test } from "vitest";
import { runProgram } from "../support/run-program.js";
import { releases } from "./fixtures.js";

test.for(releases)("every route, field, flag, setting and export of $name is still there", async (release) => {
  const { code, stdout, stderr } = await runProgram(process.execPath, ["test/release/list-surface.js"]);
  expect(code, stderr).toBe(0);
  // A new image of Shellyard's own joins the default of `allowed_images`, which allows all that it did.
  const today = new Set(stdout.replace('"shellyard/data",', "").split("\n"));
  expect(release.lines("surface.txt").filter((line) => !today.has(line))).toEqual([]);
});
