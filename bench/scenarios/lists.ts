import assert from "node:assert/strict";
import { join } from "node:path";
import Libsql from "libsql";
import { inTurns, repeat, timed } from "../measure.js";
import { type Server, startServer } from "../server.js";
import type { Bench } from "./scenario.js";

const AUTO_SHELL = { type: "shell", environment: { type: "container_auto" } };

/** Makes one real response, and copies its rows until there are `count` of it and of its container. */
async function fill(server: Server, count: number) {
  const { body } = await server.call("POST", "/responses", { model: "literal", input: "echo hi", tools: [AUTO_SHELL] });
  const db = new Libsql(join(server.dataDir, "shellyard.db"), { timeout: 5000 });
  const copies = `with recursive copies(n) as (select 1 union all select n + 1 from copies where n < ${count - 1})`;
  db.exec(`
    ${copies} insert into containers (id, tenant, name, status, config, sandbox_id, owner, created_at, last_active_at, expires_at)
      select id || n, tenant, 'name' || (n % 10), 'expired', config, sandbox_id || n, owner, created_at, last_active_at,
        expires_at + 86400000 from containers, copies;
    ${copies} insert into responses (id, tenant, container_id, status, body, expires_at)
      select id || n, tenant, container_id || n, status, body, expires_at from responses, copies;
    ${copies} insert into items (parent_id, position, id, tenant, side, body)
      select parent_id || n, position, id || n, tenant, side, body from items, copies`);
  db.close();

  const middle = `${body.tools[0].environment.container_id}5`;
  const paths = ["/containers", "/containers?name=name3", `/containers?after=${middle}`];
  return async () => {
    for (const path of [...paths, `/responses/${body.id}5/input_items`])
      assert.ok((await server.call("GET", path)).body.data.length > 0);
  };
}

export async function lists({ report, scratchDir, scaled }: Bench): Promise<void> {
  await using small = await startServer(scratchDir, { pool_size: 0 });
  await using large = await startServer(scratchDir, { pool_size: 0 });
  const count = scaled(100_000);
  const [listFew, listMany] = [await fill(small, 1000), await fill(large, count)];
  const samples = await inTurns(scaled(20), {
    few: () => repeat(20, () => timed(listFew)),
    many: () => repeat(20, () => timed(listMany)),
  });
  const work = `Four lists with ${count.toLocaleString("en")} responses and containers, against 1,000`;
  report.ratio(work, samples.many, samples.few, 2);
}
