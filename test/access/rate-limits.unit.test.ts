import { expect, test } from "vitest";
import { RateLimits } from "../../src/access/rate-limits.js";

test("a key's requests come back evenly, and keys do not share them", async () => {
  const limits = new RateLimits();
  for (let request = 0; request < 7; request++) await limits.count("a", 7, 0);
  await expect(limits.count("a", 7, 0)).rejects.toMatchObject({ status: 429, retryAfterSeconds: 9 });
  await limits.count("b", 7, 0);
  await limits.count("a", 7, 9000);
  await expect(limits.count("a", 7, 9000)).rejects.toThrow("rate_limit");
});
