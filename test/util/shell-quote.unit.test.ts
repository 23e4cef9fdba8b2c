import fc from "fast-check";
import { expect, test } from "vitest";
import { quoteAll, toCommandLine, unquoteAll } from "../../src/util/shell-quote.js";

test.for([
  [["git", "push", "--force=yes"], "git push --force=yes"],
  [["echo", "a b", "", "time"], "echo 'a b' '' time"],
  [["A=b", "c=d"], "'A=b' c=d"],
  [["time", "-v", "make"], "'time' -v make"],
])("%j becomes a line that runs its first word", ([words, line]) => expect(toCommandLine(words)).toBe(line));

test("words come back from their quoted line, and from no other", () => {
  const word = fc.string({ unit: fc.constantFrom(..."a '\\\n"), maxLength: 6 });
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), (words) => {
      expect(unquoteAll(quoteAll(words))).toEqual(words);
      expect(unquoteAll(`${quoteAll(words)} plain`)).toBeUndefined();
    }),
    { seed: 1, numRuns: 3000 },
  );
});
