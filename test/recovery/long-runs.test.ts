import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, AUTO_SHELL, collect, containerOf, stdoutOf } from "../support/api.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { isParked } from "../support/parking.js";
import { shellStep, startScriptedUpstream } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ max_steps: 10 });
const { client, run, upstream } = server;
const ask = (fields = {}, options = {}) =>
  client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], ...fields }, options);
const shellIn = (container_id) => [{ type: "shell", environment: { type: "container_reference", container_id } }];
const failureOf = (request) =>
  request.then(
    () => Promise.reject(new Error("It succeeded.")),
    (error) => error,
  );
const idsOf = ({ headers }) => ["response", "container"].map((name) => headers.get(`x-shellyard-${name}`));
const RETRY = { headers: { "x-stainless-retry-count": "1" } };

describe("a request that the SDK sends again", () => {
  const pushing = (id) => ({ model: "literal", input: "echo pushed >> log; sleep 60", tools: shellIn(id) });

  test("after its timeout does not run twice, and is told which response ran", async () => {
    const id = await server.create();
    const impatient = new OpenAI({ baseURL: server.baseUrl, apiKey: API_KEY, timeout: 3000 });
    const error = await failureOf(impatient.responses.create(pushing(id)));

    const [responseId, containerId] = idsOf(error);
    expect(error).toMatchObject({ status: 409, code: "already_ran", message: expect.stringContaining(responseId) });
    expect([containerId, (await run(id, "cat log")).stdout]).toEqual([id, "pushed\n"]);
    expect((await client.responses.retrieve(responseId)).status).toBe("cancelled");
  });

  test("while the first still runs, as behind a proxy, is refused once that is as old as the timeout", async () => {
    const id = await server.create();
    const request = { ...pushing(id), input: "echo pushed >> log; until [ -e go ]; do sleep 0.1; done" };
    const retry = (timeout) => client.responses.create(request, { ...RETRY, timeout });
    const first = client.responses.create(request);
    await expect.poll(async () => (await run(id, "cat log")).stdout).toBe("pushed\n");
    await sleep(2000);
    await expect(retry(2000)).rejects.toMatchObject({ code: "already_ran" });

    const anotherUsers = retry(600_000);
    await expect.poll(async () => (await run(id, "cat log")).stdout).toBe("pushed\npushed\n");
    await run(id, "touch go");
    await Promise.all([first, anotherUsers]);
  });

  test("after a kill -9 does not run twice", async () => {
    const { start } = installation();
    const first = await start();
    const id = await first.create();
    const cut = failureOf(first.client.responses.create(pushing(id)));
    await expect.poll(async () => (await first.run(id, "cat log")).stdout).toBe("pushed\n");
    await first.stop("SIGKILL");
    await cut;
    await expect((await start()).client.responses.create(pushing(id), RETRY)).rejects.toMatchObject({
      code: "already_ran",
    });
  });

  test("runs if the first was answered, had run nothing, or was another tenant's", async () => {
    const cutOff = async (...steps) => {
      upstream.script(...steps, { hang: true });
      const controller = new AbortController();
      const cut = failureOf(ask({}, { signal: controller.signal }));
      await expect.poll(() => upstream.requests.length).toBe(steps.length + 1);
      controller.abort();
      await cut;
      await expect.poll(() => upstream.requests.at(-1).aborted).toBe(true);
    };
    const retry = (api = server, options = RETRY) => {
      upstream.script(shellStep("true"), { text: "done" });
      return api.client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] }, options);
    };
    await retry();
    await cutOff();
    await retry();
    await cutOff(shellStep("true"));
    await retry(await withNewKey(server, { name: "other", tenant: "other" }));
    await retry(server, {});
    await expect(retry()).rejects.toMatchObject({ code: "already_ran" });
  });

  test("with an Idempotency-Key is not given the cancelled response as its answer", async () => {
    const id = await server.create();
    const impatient = new OpenAI({ baseURL: server.baseUrl, apiKey: API_KEY, timeout: 3000 });
    const error = await failureOf(impatient.responses.create(pushing(id), { headers: { "idempotency-key": "push" } }));
    expect(error).toMatchObject({ status: 409, code: "cancelled", message: expect.stringContaining(idsOf(error)[0]) });
    expect((await run(id, "cat log")).stdout).toBe("pushed\n");
  });
});

test("a failure after a command gives both ids, and the response can be listed and continued", async () => {
  upstream.script(shellStep("echo work > w"), { error: { status: 400, body: "no" } });
  const error = await failureOf(ask());
  const [responseId, container] = idsOf(error);
  expect(error.message).toMatch(new RegExp(`${responseId}.*${container}`));

  upstream.script(shellStep("cat w"), { text: "done" });
  const { data: next, response: answer } = await ask({ previous_response_id: responseId }).withResponse();
  expect([stdoutOf(next), idsOf(answer)]).toEqual([["work\n"], [next.id, container]]);

  const list = (query) => client.get("/responses", { query: { container, ...query } });
  expect(await list({ limit: 1 })).toMatchObject({ data: [{ id: next.id, output: next.output }], has_more: true });
  expect(await list({ after: next.id })).toMatchObject({ data: [{ id: responseId }], has_more: false });
  expect((await list({ status: "failed" })).data).toMatchObject([{ id: responseId }]);
  const stranger = await withNewKey(server, { name: "stranger", tenant: "stranger" });
  expect((await stranger.client.get("/responses", { query: { container } })).data).toEqual([]);
});

test("a failure before any command names no container, since that is deleted", async () => {
  upstream.script({ error: { status: 400, body: "no" } });
  expect(idsOf(await failureOf(ask()))).toEqual([expect.stringMatching(/^resp_/), null]);
});

test("a response that uses all of its steps is incomplete, and can be continued", async () => {
  upstream.respondWith(() => shellStep("echo x >> n; wc -l < n"));
  const first = await ask({ max_steps: 7 });
  expect(first).toMatchObject({ status: "incomplete", incomplete_details: { reason: "max_steps" } });
  const notes = upstream.requests.map(({ body }) =>
    JSON.stringify(body)
      .match(/Only \d steps|the last step/g)
      ?.join(),
  );
  expect(notes).toEqual([undefined, undefined, ...[5, 4, 3, 2].map((left) => `Only ${left} steps`), "the last step"]);

  const second = await ask({ previous_response_id: first.id, input: undefined, max_steps: 99 });
  expect([stdoutOf(second).at(-1), second.warnings[0].code]).toEqual(["17\n", "max_steps_lowered"]);
});

describe("a step that is cut off is taken again", () => {
  const script = () => upstream.script({ text: "Half an ans", drop: true }, { text: "A whole answer." });

  test.for([false, true])("and is no part of the answer, with background: %s", async (background) => {
    script();
    const { id } = await ask({ background });
    await expect.poll(async () => (await client.responses.retrieve(id)).output_text).toBe("A whole answer.");
  });

  test("and a message that a stream has begun is left empty, with a warning", async () => {
    script();
    const { response } = (await collect(await ask({ stream: true }))).at(-1);
    expect(response).toMatchObject({ status: "completed", warnings: [{ code: "step_taken_again" }] });
    expect(response.output.map(({ status, content }) => [status, content[0].text])).toEqual([
      ["incomplete", ""],
      ["completed", "A whole answer."],
    ]);
    upstream.script({ text: "ok" });
    await ask({ previous_response_id: response.id });
    expect(upstream.requests[0].body.messages.at(-2).content).toBe("A whole answer.");
  });

  test("but not once a part of a JSON answer has been streamed", async () => {
    upstream.script({ text: '{"answer": "par', drop: true }, { text: '{"answer": "whole"}' });
    const stream = await ask({ stream: true, tools: [], text: { format: { type: "json_object" } } });
    await expect(collect(stream)).rejects.toThrow();
    expect(upstream.requests).toHaveLength(1);
  });
});

test("a follower of a background response gets its text before the step has ended", async () => {
  upstream.script({ text: "So far", hang: true });
  const { id } = await ask({ background: true });
  for await (const { type } of await client.responses.retrieve(id, { stream: true }))
    if (type === "response.output_text.delta") break;
  expect((await client.responses.cancel(id)).output[0].content[0].text).toMatch(/^So /);
});

test("a background response that is not to be stored is not listed", async () => {
  upstream.script({ text: "secret" });
  const { id } = await ask({ background: true, store: false });
  await expect.poll(async () => (await client.responses.retrieve(id)).status).toBe("completed");
  expect((await client.get("/responses")).data.map((listed) => listed.id)).not.toContain(id);
});

test("a conversation outlives a restart of its model server, parking and a kill -9", async () => {
  let model = await startScriptedUpstream();
  onTestFinished(() => model.close());
  const { start } = installation("--upstream-url", model.url, "--idle-minutes", "0.02", "--sweep-interval-ms", "100");
  let yard = await start();
  let previous;
  const turn = async () => {
    previous = await yard.client.responses.create({
      model: "m",
      input: "go",
      tools: [AUTO_SHELL],
      previous_response_id: previous?.id,
    });
    return previous;
  };

  const origin = `git init -q /tmp/origin && cd /tmp/origin && echo 'exports.add = (a, b) => a - b' > add.js &&
    echo 'assert = require("assert"); assert.equal(require("./add").add(2, 2), 4); console.log("passed")' > test.js &&
    git add . && git -c user.name=a -c user.email=a@example.test commit -qm first`;
  model.script(shellStep(origin, "git clone -q /tmp/origin repo"), { text: "Cloned." });
  const id = containerOf(await turn());

  model.script(shellStep("sed -i 's/a - b/a + b/' repo/add.js; sleep 0.5"));
  const editing = turn();
  await expect.poll(() => model.requests.length).toBe(1);
  await expect.poll(async () => (await yard.run(id, "cat repo/add.js")).stdout).toContain("a + b");
  await model.close();
  await yard.run(id, "sleep 3");
  model = await startScriptedUpstream("127.0.0.1", Number(new URL(model.url).port));
  model.script({ text: "Fixed." }, shellStep("cd repo && git status --short && node test.js"), { text: "It passes." });
  expect((await editing).output_text).toBe("Fixed.");

  await expect.poll(() => isParked(yard, id)).toBe(true);
  await yard.stop("SIGKILL");
  yard = await start();
  const last = await turn();
  expect([containerOf(last), stdoutOf(last)]).toEqual([id, [" M add.js\npassed\n"]]);
});
