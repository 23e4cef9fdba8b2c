import { expect, test } from "vitest";
import { Authority } from "../../src/egress/authority.js";

test("a failure to read the authority's key is not remembered", async () => {
  let isAway = true;
  const authority = new Authority((make) => (isAway ? Promise.reject(new Error("no database")) : make()));
  await expect(authority.buildContext("example.test")).rejects.toThrow("no database");
  isAway = false;
  await expect(authority.buildContext("example.test")).resolves.toHaveProperty("context");
});
