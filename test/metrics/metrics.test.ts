import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL } from "../support/api.js";
import { withNewKey } from "../support/keys.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ pool_size: 1, policy: { deny: ["^forbidden"] } });
const get = (path, key?) => fetch(server.baseUrl.replace("/v1", path), { headers: { authorization: `Bearer ${key}` } });

async function scrape() {
  const lines = (await (await get("/metrics", API_KEY)).text()).matchAll(/^shellyard_(.+) (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
}

test("metrics count latencies, pool hits, outcomes, refusals and tokens", async () => {
  await expect.poll(async () => (await scrape())['pool_sandboxes{image="shellyard/base"}']).toBe(1);
  const id = await server.create();
  const network_policy = { type: "allowlist", allowed_domains: ["allowed.test"] };
  await server.run(await server.create({ user: "1234", network_policy }), "curl -s http://other.test");
  await server.exec(id, { commands: ["true", "false"] });
  await server.run(id, "sleep 5", { timeout_ms: 200 });
  await expect(server.run(id, "forbidden")).rejects.toMatchObject({ status: 403 });
  await expect(server.run(id, "true", { timeout_ms: 1e9 })).rejects.toMatchObject({ code: "limit_exceeded" });
  await get("/v1/containers", "wrong");
  server.upstream.script(shellStep("true"), { text: "Done.", usage: { input: 30, output: 7 } });
  const environment = { type: "container_reference", container_id: id };
  await server.client.responses.create({ model: "m", input: "Go.", tools: [{ ...AUTO_SHELL, environment }] });

  const metrics = await scrape();
  expect(metrics).toMatchObject({
    containers: 2,
    'container_start_seconds_count{pool="hit"}': 1,
    'container_start_seconds_count{pool="miss"}': 1,
    'command_seconds_count{outcome="success"}': 3,
    'command_seconds_count{outcome="failure"}': 1,
    'command_seconds_count{outcome="timeout"}': 1,
    'command_seconds_bucket{le="0.1",outcome="timeout"}': 0,
    'refusals_total{reason="policy"}': 1,
    'refusals_total{reason="limit_exceeded"}': 1,
    'refusals_total{reason="invalid_api_key"}': 1,
    'refusals_total{reason="network"}': 1,
    'responses_total{status="completed"}': 1,
    'tokens_total{direction="input"}': 40,
    'tokens_total{direction="output"}': 12,
    model_step_seconds_count: 2,
    'http_request_seconds_count{method="POST",route="/containers/:container_id/exec",status="200"}': 3,
  });
  expect(Object.keys(metrics).join()).not.toContain(id);
});

test("metrics need a key of the operator's tenant, and a monitor's key opens nothing else", async () => {
  const scraper = await withNewKey(server, { name: "prometheus", role: "monitor" });
  const guest = await withNewKey(server, { name: "guest", tenant: "guests", role: "approver" });
  const statuses = [undefined, guest.key, scraper.key].map(async (key) => (await get("/metrics", key)).status);
  expect(await Promise.all(statuses)).toEqual([401, 403, 200]);
  for (const path of ["/v1/containers", "/mcp"]) expect((await get(path, scraper.key)).status).toBe(403);
});
