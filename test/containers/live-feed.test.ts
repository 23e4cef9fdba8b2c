import { expect, test } from "vitest";
import { eventsOf } from "../support/api.js";
import { withNewKey } from "../support/keys.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile();

/** Gathers a transcript's events. `ended` resolves when its stream does. */
async function watch({ send }, id) {
  const events = [];
  const ended = (async () => {
    for await (const event of eventsOf(await send("GET", `/containers/${id}/transcript`))) events.push(event);
  })();
  await expect
    .poll(() => events)
    .toContainEqual({ type: "caught_up", omitted: 0, container: expect.objectContaining({ id }) });
  return { events, ended, live: () => events.flatMap(({ type, text }) => (type === "output" ? text : [])).join("") };
}

const WAIT = "until [ -e go ]; do sleep 0.1; done";

test("live output is masked however it is written, and leaves out what store: false does", async () => {
  const id = await server.create();
  const { events, ended, live } = await watch(server, id);
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id: id } }];
  const calls = [
    server.client.responses.create({ model: "literal", input: `echo $((6 * 7))private; ${WAIT}`, tools, store: false }),
    server.run(id, `sleep 1; printf ghp_AAAAAAAAAA; sleep 0.6; echo BBBBBBBBBBBBBBBB end; ${WAIT}`),
  ];
  await expect.poll(live).toBe("[redacted] end\n");
  await server.run(id, "touch go");
  await Promise.all(calls);
  await server.client.containers.delete(id);
  await ended;
  expect(events.at(-1)).toMatchObject({ type: "container_ended", container: { state: "deleted" } });
  expect(JSON.stringify(events)).not.toContain("42private");
});

test("a revoked key's stream ends, with nothing of what came after", async () => {
  const id = await server.create();
  const watcher = await withNewKey(server, { name: "watcher" });
  const { events, ended } = await watch(watcher, id);
  await watcher.revoke();
  await server.run(id, "echo later");
  await ended;
  expect(events).toHaveLength(1);
});

test("past what is streamed, a watcher keeps a progress bar, gets the latest lines, and sees nothing of a private key", async () => {
  const id = await server.create();
  const key = "echo '-----BEGIN PRIVATE KEY-----'; echo MIIEbody; sleep 2; seq 5000";
  const running = server.run(id, `printf '%5d/3000 done\\r' $(seq 3000); ${WAIT}; ${key}; rm go; ${WAIT}`);
  const { events, ended, live } = await watch(server, id);
  const tail = () => events.findLast(({ type }) => type === "output_tail")?.text;
  await expect.poll(tail).toMatch(/^ \d+\/3000 done\r.* 3000\/3000 done\r$/s);
  expect(live()).toMatch(/\/3000 done\n\[the rest is shown when the command ends\]\n$/);

  await server.run(id, "touch go");
  await expect.poll(tail).toMatch(/\n5000\n$/);
  expect(JSON.stringify(events.filter(({ type }) => type.startsWith("output")))).not.toContain("MIIEbody");
  await server.run(id, "while [ -e go ]; do sleep 0.1; done; touch go");
  await running;
  await server.client.containers.delete(id);
  await ended;
});
