import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { stdoutOf } from "../support/api.js";
import { query, sandboxesOf } from "../support/engine.js";
import { shellIn, twoServers } from "./support.js";

test("of two servers one is killed under load: nothing acknowledged is lost, and nothing runs twice", async () => {
  const { a, b, dataDir } = await twoServers();
  const ids = await Promise.all([a, b, a, b].map((server) => server.create({ shell_mode: "persistent" })));
  const acknowledged = ids.map(() => []);
  const responses = new Map();
  let [isLoaded, isDead] = [true, false];

  /** As a load balancer with no sticky sessions would send them. */
  async function work(id, worker) {
    await a.run(id, `name=worker${worker}`);
    for (let turn = 0; isLoaded; turn++) {
      const server = isDead || turn % 2 ? b : a;
      const [command, expected] = [`echo ${turn} >> runs; echo $name ${turn}`, `worker${worker} ${turn}\n`];
      const asResponse = async () => {
        const response = await server.client.responses.create({ model: "literal", input: command, tools: shellIn(id) });
        responses.set(response.id, expected);
        return stdoutOf(response)[0];
      };
      const stdout = await (turn % 3 ? server.run(id, command).then(({ stdout }) => stdout) : asResponse()).catch(
        (error) => {
          if (!isDead || (server === b && error.code !== "server_restarted")) throw error;
        },
      );
      if (stdout === undefined) continue;
      expect(stdout).toBe(expected);
      acknowledged[worker].push(String(turn));
    }
  }
  const load = Promise.all(ids.map(work));
  const fewestAre = (counts) =>
    Promise.race([
      load,
      expect.poll(() => acknowledged.every((turns, at) => turns.length > counts[at]), { timeout: 60_000 }).toBe(true),
    ]);

  await fewestAre(ids.map(() => 20));
  const running = await a.client.responses.create({
    model: "literal",
    input: "sleep 600",
    tools: shellIn(await a.create()),
    background: true,
  });
  await sleep(100);
  isDead = true;
  await a.stop("SIGKILL");
  await fewestAre(acknowledged.map((turns) => turns.length + 20));
  isLoaded = false;
  await load;

  for (const [worker, id] of ids.entries()) {
    const runs = (await b.run(id, "cat runs")).stdout.trim().split("\n");
    expect(runs).toEqual(expect.arrayContaining(acknowledged[worker]));
    expect(new Set(runs).size).toBe(runs.length);
  }
  for (const [id, expected] of responses) expect(stdoutOf(await b.client.responses.retrieve(id))).toEqual([expected]);
  await expect.poll(() => query(dataDir, "select id from responses where owner is not null")).toEqual([]);
  expect((await b.client.responses.retrieve(running.id)).error.code).toBe("server_restarted");
  expect(await sandboxesOf(dataDir)).toHaveLength(ids.length + 1);
}, 180_000);
