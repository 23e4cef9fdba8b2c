import { expect, test } from "vitest";
import { asOnTerminal } from "../../src/console/session/terminal-text.js";

test.for([
  ["10%\r100%\ndone\r\n", "100%\ndone\n"],
  ["downloading\rok", "okwnloading"],
  ["downloading\r\x1b[Kok", "ok"],
  ["downloading\x1b[2K\x1b[1Gok", "ok"],
  ["|\b/\b-", "-"],
  ["😀😀\ra", "a😀"],
  ["\x1b[?25l\x1b[31mred\x1b[0m", "red"],
  ["\x1b[1Aup\x1b]0;title\x07", "^[[1Aup^[]0;title^G"],
])("%j is drawn as %j", ([output, drawn]) => {
  expect(asOnTerminal(output)).toBe(drawn);
});
