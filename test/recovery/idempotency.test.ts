import { expect, test } from "vitest";
import { AUTO_SHELL, collect, eventsOf, stdoutOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { client, create, exec, send, upstream } = await serverForFile({ upstream_retries: 0 });
const key = (value) => ({ headers: { "idempotency-key": value } });

test("requests with one key, at once or later, run the command once", async () => {
  const id = await create();
  const call = () => exec(id, { commands: ["echo x >> f; sleep 0.2; cat f"] }, key("exec"));
  const results = [...(await Promise.all([call(), call()])), await call()];
  expect(results[0][0].stdout).toBe("x\n");
  expect(results).toEqual(Array(3).fill(results[0]));
  await expect(exec(id, { commands: ["other"] }, key("exec"))).rejects.toThrow("different request");
});

test("a container is created once", async () => {
  const make = () => client.containers.create({ name: "once" }, key("create"));
  expect(await make()).toEqual(await make());
  expect((await client.containers.list({ name: "once" })).data).toHaveLength(1);
});

test.for([true, false])("a response with store: %s is made once, streamed too", async (store) => {
  upstream.script(shellStep("echo $RANDOM$RANDOM"), { text: "done" });
  const body = { model: "m", input: "go", tools: [AUTO_SHELL], store, stream: true };
  const ask = async () =>
    (await collect(eventsOf(await send("POST", "/responses", body, key(`response-${store}`))))).at(-1).response;
  const first = await ask();
  expect(stdoutOf(first)).toHaveLength(1);
  expect(await ask()).toEqual(first);
});

test("a failure frees the key only if no command had run", async () => {
  const failure = { error: { status: 500, body: "down" } };
  const ask = () => client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] }, key("failing"));
  upstream.script(failure, shellStep("true"), failure);
  await expect(ask()).rejects.toThrow("down");
  await expect(ask()).rejects.toThrow("down");
  await expect(ask()).rejects.toMatchObject({ status: 409, message: expect.stringContaining("down") });
  expect(upstream.requests).toHaveLength(3);
});
