import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { AUTO_SHELL, collect, eventsOf, stdoutOf } from "../support/api.js";
import { databaseUrlOf, psql } from "../support/backend.js";
import { sandboxesOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { shellStep } from "../support/scripted-upstream.js";
import { shellIn, twoServers } from "./support.js";

const respond = ({ client }, id, input, more = {}) =>
  client.responses.create({ model: "literal", input, tools: shellIn(id), ...more });
const hasFile = async (server, id, name) =>
  expect.poll(async () => (await server.run(id, `ls ${name}`)).stdout).toBe(`${name}\n`);

test("the survivor ends a dead server's response honestly, resumes one that waits, and sweeps only what is left", async () => {
  const { a, b, dataDir } = await twoServers("--pool-size", "1", "--max-pool-size", "1");
  const id = await a.create();
  const cutOff = await respond(a, id, "```\necho first\n```\n```\ntouch begun; sleep 600\n```", { background: true });
  const asking = await withNewKey({ ...a, dataDir }, { name: "asking", settings: { approval: "operator" } });
  const waiting = await respond(asking, id, "echo approved", { background: true });
  await hasFile(b, id, "begun");
  await expect.poll(() => sandboxesOf(dataDir)).toHaveLength(3);
  const before = await sandboxesOf(dataDir);
  await sleep(1500);
  expect((await sandboxesOf(dataDir)).map(({ Id }) => Id)).toEqual(before.map(({ Id }) => Id));

  await a.stop("SIGKILL");
  const ending = (await collect(eventsOf(await b.send("GET", `/responses/${cutOff.id}?stream=true`)))).at(-1);
  expect(ending.response).toMatchObject({ status: "failed", error: { code: "server_restarted" } });
  expect(stdoutOf(ending.response)[0]).toBe("first\n");

  const [approval] = (await b.client.get("/approvals?status=pending")).data;
  await b.client.post(`/approvals/${approval.id}`, { body: { approve: true } });
  await expect.poll(async () => stdoutOf(await b.client.responses.retrieve(waiting.id))).toEqual(["approved\n"]);
  await expect.poll(() => sandboxesOf(dataDir)).toHaveLength(2);
});

test("an SDK's retry at a peer is refused if the first server was killed, and runs if that is alive", async () => {
  const { a, b, upstream } = await twoServers();
  const request = { model: "scripted", input: "Push.", tools: [AUTO_SHELL] };
  const retry = () => b.client.responses.create(request, { headers: { "x-stainless-retry-count": "1" } });
  upstream.script(shellStep("echo first"), { hang: true });
  const cut = a.client.responses.create(request).catch(() => {});
  await expect.poll(() => upstream.requests).toHaveLength(2);

  upstream.respondWith(({ messages }) =>
    messages.at(-1).role === "tool" ? { text: "Done." } : shellStep("echo again"),
  );
  expect(stdoutOf(await retry())).toEqual(["again\n"]);
  await a.stop("SIGKILL");
  await cut;
  await expect(retry()).rejects.toMatchObject({ code: "already_ran" });
});

test("a stopping server finishes its work, and hands over what is idle without waiting for that", async () => {
  const { a, b, upstream } = await twoServers("--drain-ms", "60000");
  const [idle, busy] = [await a.create({ shell_mode: "persistent" }), await a.create()];
  await a.run(idle, "word=kept");
  let letModelAnswer;
  const mayAnswer = new Promise((resolve) => {
    letModelAnswer = resolve;
  });
  upstream.respondWith(({ messages }) =>
    mayAnswer.then(() => (messages.at(-1).role === "tool" ? { text: "Done." } : shellStep("echo finished"))),
  );
  const running = await respond(a, busy, "Go.", { model: "scripted", background: true });

  const cancelled = await respond(a, busy, "sleep 600", { background: true });

  const stopped = a.stop();
  await expect.poll(async () => (await fetch(a.baseUrl.replace("/v1", "/readyz"))).status).toBe(503);
  await expect(a.create()).rejects.toMatchObject({ code: "server_stopping" });
  expect((await b.client.responses.cancel(cancelled.id)).status).toBe("cancelled");
  expect((await b.run(idle, "echo $word")).stdout).toBe("kept\n");
  expect((await b.client.responses.retrieve(running.id)).status).toBe("in_progress");
  letModelAnswer();
  expect(await stopped).toBe(0);
  expect(stdoutOf(await b.client.responses.retrieve(running.id))).toEqual(["finished\n"]);
  expect((await b.run(busy, "echo mine")).stdout).toBe("mine\n");
});

test("a server that stops while it forwards a command tells the client not to repeat it", async () => {
  const { a, b } = await twoServers("--drain-ms", "0");
  const id = await a.create();
  const answer = b.send("POST", `/containers/${id}/exec`, { commands: ["touch begun; sleep 600"] });
  await hasFile(a, id, "begun");
  await b.stop();
  expect([(await answer).status, (await answer).headers.get("x-should-retry")]).toEqual([503, "false"]);
});

test("a request to a frozen owner ends, and the owner stops when it wakes", async () => {
  const { a, b } = await twoServers();
  const id = await a.create();
  process.kill(a.pid, "SIGSTOP");
  try {
    await expect(b.run(id, "true")).rejects.toMatchObject({ code: "server_restarted" });
    expect((await b.run(id, "echo carried on")).stdout).toBe("carried on\n");
  } finally {
    process.kill(a.pid, "SIGCONT");
  }
  await expect.poll(() => a.printed.stderr).toContain("lost its lease");
  expect((await b.run(id, "echo still")).stdout).toBe("still\n");
});

test("the servers outlast the loss of their connections, and a database that is away is named", async () => {
  const { a, b, dataDir, start } = await twoServers();
  const id = await a.create();
  const others = "from pg_stat_activity where datname = current_database() and pid != pg_backend_pid()";
  psql(databaseUrlOf(dataDir), `select pg_terminate_backend(pid) ${others}`);
  await sleep(6000);
  expect((await b.run(id, "echo fine")).stdout).toBe("fine\n");
  expect(a.printed.stderr).not.toContain("lost its lease");

  const absent = databaseUrlOf(dataDir).replace("postgres@", "postgres:hidden-word@").concat("-absent");
  const { message } = await start(["--database-url", absent]).catch((error) => error);
  expect(message).toMatch(/does not exist.*SHELLYARD_DATABASE_URL/);
  expect(message).not.toContain("hidden-word");
});

/** A way to the database that loses the answer to each matching statement, after the statement has been carried out. */
async function lossyRoute(databaseUrl, statement, times) {
  const url = new URL(databaseUrl);
  const target = { host: url.hostname, port: Number(url.port || 5432) };
  const route = { lost: 0, url: "" };
  const proxy = createServer((client) => {
    const database = connect(target);
    let losesAnswer = false;
    client.on("data", (chunk) => {
      losesAnswer ||= route.lost < times && chunk.includes(statement) && ++route.lost > 0;
      database.write(chunk);
    });
    database.on("data", (chunk) => (losesAnswer ? client.destroy() : client.write(chunk)));
    for (const [from, to] of [
      [client, database],
      [database, client],
    ])
      from.on("error", () => {}).on("close", () => to.end());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  url.port = proxy.address().port;
  return Object.assign(route, { url: url.href });
}

test.for(["is refused", "loses its answer"])("a takeover that %s halfway loses no container", async (fault) => {
  const { start, dataDir } = installation("--lease-ms", "3000", "--sweep-interval-ms", "200");
  const dying = await start();
  const ids = await Promise.all([1, 2, 3].map(() => dying.create()));
  for (const id of ids) await dying.run(id, `echo ${id} > f`);

  const url = databaseUrlOf(dataDir);
  const route = await lossyRoute(url, 'update "containers" set "owner"', fault === "is refused" ? 0 : 1);
  // A sequence is not rolled back, so this fails two attempts, each on its second row.
  const failTwice = `create sequence rows_seen;
    create function fail() returns trigger language plpgsql as $$
      begin if nextval('rows_seen') in (2, 4) then raise 'an injected fault'; end if; return new; end $$;
    create trigger fail before update of owner on containers for each row execute function fail()`;
  if (fault === "is refused") psql(url, failTwice);
  const heir = await start(["--database-url", route.url]);
  await dying.stop("SIGKILL");

  await expect.poll(() => heir.printed.stderr).toContain('"job":"takeOver"');
  // No request prompts the adoption: the gauge counts what the sweeper has taken by itself.
  await expect.poll(async () => (await heir.send("GET", "/../metrics")).text()).toContain("shellyard_containers 3");
  for (const id of ids) expect((await heir.run(id, "cat f")).stdout).toBe(`${id}\n`);
  expect(await sandboxesOf(dataDir)).toHaveLength(3);
});
