import { expect, test } from "vitest";
import { AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { withNewKey } from "../support/keys.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ upstream_retries: 0 });
const { client, upstream } = server;
const shellWith = (session) => [{ type: "shell", environment: { type: "container_auto", session } }];
const header = (key) => ({ headers: { "x-shellyard-session": key } });
const ask = (input, fields = {}, options = {}, api = server) =>
  api.client.responses.create({ model: "literal", input, tools: [AUTO_SHELL], ...fields }, options);

test("requests with one key share a container, as an option or a header, and deleting it frees the key", async () => {
  const first = await ask("echo a > a", { tools: shellWith("chat") }, header("ignored"));
  expect(stdoutOf(await ask("cat a", {}, header("chat")))).toEqual(["a\n"]);
  expect((await client.containers.list({ session: "chat" })).data).toMatchObject([
    { id: containerOf(first), session: "chat" },
  ]);

  const stranger = await withNewKey(server, { name: "stranger", tenant: "stranger" });
  expect(stdoutOf(await ask("ls", {}, header("chat"), stranger))).toEqual([""]);

  await client.containers.delete(containerOf(first));
  expect(stdoutOf(await ask("ls", {}, header("chat")))).toEqual([""]);
});

test("the key outranks the history, and a conversation that had none keeps its container", async () => {
  const first = await ask("touch a");
  const second = await ask("ls", { previous_response_id: first.id }, header("late"));
  const third = await ask("ls", { previous_response_id: second.id }, header("other"));
  const fourth = await ask("ls", { previous_response_id: third.id }, header("late"));
  expect([second, third, fourth].flatMap(stdoutOf)).toEqual(["a\n", "", "a\n"]);
});

test.for(["session", "conversation"])("the first turns of one %s, sent together, get one container", async (kind) => {
  const fields =
    kind === "session" ? { tools: shellWith("race") } : { conversation: (await client.conversations.create()).id };
  const responses = await Promise.all(["a", "b", "c"].map((name) => ask(`touch ${name}`, fields)));
  expect(new Set(responses.map(containerOf)).size).toBe(1);
  expect(stdoutOf(await ask("ls", fields))).toEqual(["a\nb\nc\n"]);
});

test("a conversation whose first turn was cancelled keeps that turn's container", async () => {
  const conversation = (await client.conversations.create()).id;
  const first = await ask("echo work > w; sleep 60", { conversation, background: true });
  await expect.poll(async () => (await server.run(containerOf(first), "cat w")).stdout).toBe("work\n");
  await client.responses.cancel(first.id);
  expect(stdoutOf(await ask("cat w", { conversation }))).toEqual(["work\n"]);
});

test("a first request that fails does not take the container from a second", async () => {
  const failing = {};
  upstream.respondWith(() => new Promise((resolve) => Object.assign(failing, { resolve })));
  const first = ask("go", { model: "m" }, header("shared"));
  await expect.poll(() => upstream.requests.length).toBe(1);
  await ask("touch a", {}, header("shared"));
  failing.resolve({ error: { status: 400, body: "no" } });
  await expect(first).rejects.toMatchObject({ status: 400 });
  expect(stdoutOf(await ask("ls", {}, header("shared")))).toEqual(["a\n"]);
});

test("a key whose container is lost gets a new one, and the model is told", async () => {
  const id = containerOf(await ask("touch a", {}, header("lost")));
  await sandboxOf(server.dataDir, id).remove({ force: true });
  await expect(server.run(id, "true")).rejects.toMatchObject({ code: "container_expired" });

  upstream.script(shellStep("ls"), { text: "done" });
  const response = await ask("go", { model: "m" }, header("lost"));
  expect(JSON.stringify(upstream.requests[0].body)).toContain("is gone");
  expect((await client.containers.list({ session: "lost" })).data).toMatchObject([{ id: containerOf(response) }]);
});

test("a malformed key is ignored with a warning", async () => {
  const { warnings } = await ask("true", { tools: shellWith(7) }, header("k".repeat(257)));
  expect(warnings.map(({ message }) => message)).toEqual([
    expect.stringContaining("'tools[0].environment.session' was ignored"),
    expect.stringContaining("'x-shellyard-session' was ignored"),
  ]);
});

test("a key that leads away from the history's container says so to the model", async () => {
  await ask("touch a", {}, header("elsewhere"));
  const previous_response_id = (await ask("touch b")).id;
  upstream.script({ text: "done" });
  await ask("go", { model: "m", previous_response_id }, header("elsewhere"));
  expect(JSON.stringify(upstream.requests[0].body)).toContain("in another container");
});

test.for(["latin1", "utf8"])("a header in %s is the same key as the option", async (encoding) => {
  const first = await ask("true", { tools: shellWith("josé") });
  expect(containerOf(await ask("true", {}, header(Buffer.from("josé", encoding).toString("latin1"))))).toBe(
    containerOf(first),
  );
});
