import { expect } from "vitest";
import { API_KEY } from "./api.js";

/**
 * Creates a container from a warm sandbox. It waits by the metrics, because a create that came too early would take the
 * sandbox that is still starting, and on a slow machine the pool would never catch up.
 */
export async function claimWarm({ baseUrl, send }, options = {}) {
  const gauge = `shellyard_pool_sandboxes{image="${options.image ?? "shellyard/base"}"} `;
  const countWarm = async () => {
    const metrics = await fetch(new URL("/metrics", baseUrl), { headers: { authorization: `Bearer ${API_KEY}` } });
    return Number.parseInt((await metrics.text()).split(gauge)[1], 10);
  };
  await expect.poll(countWarm, { timeout: 60_000, interval: 250 }).toBeGreaterThan(0);
  const answer = await send("POST", "/containers", { name: "warm", ...options });
  expect(answer.headers.get("x-shellyard-pool")).toBe("hit");
  return (await answer.json()).id;
}
