// The command `apply_patch`, which takes a patch in OpenAI's format as its argument or on stdin.

import { readFileSync } from "node:fs";
import { applyPatch } from "./patch-files.js";
import { parsePatch } from "./patch-format.js";
import { runHelper } from "./run-helper.js";

runHelper("apply_patch", ([patch, ...others]) => {
  if (others.length > 0) throw new Error("It takes the whole patch as one argument, or on stdin.");
  const changes = applyPatch(parsePatch(patch && patch !== "-" ? patch : readFileSync(0, "utf8")));
  return ["Success. Updated the following files:", ...changes].join("\n");
});
