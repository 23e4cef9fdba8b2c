import { on, once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { API_KEY, AUTO_SHELL, stdoutOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { baseUrl, upstream } = await serverForFile();

async function connect(key = API_KEY, headers = {}) {
  const socket = new WebSocket(`${baseUrl.replace("http", "ws")}/responses`, {
    headers: { authorization: `Bearer ${key}`, ...headers },
  });
  await once(socket, "open");
  onTestFinished(() => socket.terminate());
  const messages = on(socket, "message");
  const send = (extra) =>
    socket.send(JSON.stringify({ type: "response.create", model: "m", input: "go", store: false, ...extra }));
  const ending = async () => {
    for (;;) {
      const event = JSON.parse((await messages.next()).value[0]);
      if (["response.completed", "error"].includes(event.type)) return event;
    }
  };
  const ask = (extra) => {
    send(extra);
    return ending();
  };
  return { socket, send, ending, ask };
}

test("a wrong key cannot connect", async () => {
  await expect(connect("wrong")).rejects.toThrow("401");
});

test("the session key of the upgrade request leads every connection to one container", async () => {
  const stdoutFor = async (input) => {
    const { ask } = await connect(API_KEY, { "x-shellyard-session": "chat" });
    return stdoutOf((await ask({ model: "literal", input, tools: [AUTO_SHELL] })).response);
  };
  await stdoutFor("echo kept > f");
  expect(await stdoutFor("cat f")).toEqual(["kept\n"]);
});

test("an unstored response is continued on its connection, and on no other", async () => {
  upstream.script(shellStep("echo kept > f"), { text: "one" }, shellStep("cat f"), { text: "two" });
  const { ask } = await connect();
  const next = { tools: [AUTO_SHELL], previous_response_id: (await ask({ tools: [AUTO_SHELL] })).response.id };
  expect(await (await connect()).ask(next)).toMatchObject({
    type: "error",
    status: 400,
    error: { code: "previous_response_not_found" },
  });
  expect(stdoutOf((await ask(next)).response)).toEqual(["kept\n"]);
});

test("generate: false records input without asking the model", async () => {
  upstream.script({ text: "ok" });
  const { ask } = await connect();
  const { response } = await ask({ input: "warm-up", generate: false });
  expect([response.output, upstream.requests]).toEqual([[], []]);
  await ask({ previous_response_id: response.id });
  expect(JSON.stringify(upstream.requests[0].body.messages)).toContain("warm-up");
});

test("a lane is in order, lanes do not wait for each other, and closing cancels", async () => {
  upstream.respondWith(({ messages }) => (JSON.stringify(messages).includes("slow") ? { hang: true } : { text: "ok" }));
  const { send, ask, socket } = await connect();
  send({ stream_id: "a", input: "slow" });
  send({ stream_id: "a", input: "queued" });
  expect(await ask({ stream_id: "b" })).toMatchObject({ type: "response.completed", stream_id: "b" });
  socket.close();
  await expect.poll(() => upstream.requests.filter(({ aborted }) => aborted)).toHaveLength(1);
  expect(JSON.stringify(upstream.requests)).not.toContain("queued");
});

test("a bad message is an error, and the connection lives on", async () => {
  upstream.script({ text: "ok" });
  const { socket, ending, ask } = await connect();
  socket.send("{");
  expect((await ending()).error.code).toBe("invalid_json");
  expect((await ask({ stream_id: "a b" })).error.code).toBe("invalid_stream_id");
  expect((await ask({ type: "response.steer" })).error.message).toContain("response.steer");
  expect((await ask({})).type).toBe("response.completed");
});

test("a stored response keeps the unstored history that it continued", async () => {
  upstream.respondWith(() => ({ text: "ok" }));
  const { ask } = await connect();
  const { response } = await ask({ store: true, previous_response_id: (await ask({ input: "FIRST" })).response.id });
  await (await connect()).ask({ previous_response_id: response.id });
  expect(JSON.stringify(upstream.requests[2].body.messages)).toContain("FIRST");
});
