import { expect, test } from "vitest";
import { toCommandLine } from "../../src/util/shell-quote.js";

test.for([
  [["git", "push", "--force=yes"], "git push --force=yes"],
  [["echo", "a b", "", "time"], "echo 'a b' '' time"],
  [["A=b", "c=d"], "'A=b' c=d"],
  [["time", "-v", "make"], "'time' -v make"],
])("%j becomes a line that runs its first word", ([words, line]) => expect(toCommandLine(words)).toBe(line));
