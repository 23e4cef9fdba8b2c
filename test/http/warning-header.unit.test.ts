import { ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { setWarningHeader } from "../../src/http/warning-header.js";

test("the header is ASCII and bounded, whatever the warnings say", () => {
  const response = new ServerResponse({ method: "GET" });
  const message = `é😀\r\nset-cookie: x ${"long ".repeat(1000)}`;
  setWarningHeader(response, Array(50).fill({ code: "odd", message }));

  const lines = response.getHeader("x-shellyard-warning");
  expect(lines[0]).toMatch(/^odd: \?{4}set-cookie: x long [ -~]*\.\.\.$/);
  expect(lines.join().length).toBeLessThan(1600);
});
