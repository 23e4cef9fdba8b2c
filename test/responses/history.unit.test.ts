import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { textOf } from "../../src/models/model.js";
import { newId } from "../../src/protocol/ids.js";
import { createResponseRequest } from "../../src/protocol/responses.js";
import { compactionItem } from "../../src/responses/input/compaction-item.js";
import { loadHistory } from "../../src/responses/input/history.js";
import { toMessages } from "../../src/responses/input/items-to-messages.js";
import { openStore } from "../../src/store/store.js";
import { folderWith } from "../support/folder.js";
import { user } from "../support/models.js";

async function open() {
  const store = await openStore(folderWith());
  onTestFinished(store.close);
  const load = (request, tenant = "t") =>
    loadHistory(store, tenant, createResponseRequest.parse({ model: "m", ...request }));
  const messagesOf = async (request) => toMessages(await load(request), { secret: store.secret });
  const keep = async (id, previous_response_id, input, container_id = null) => {
    const response = { id, previous_response_id, status: "completed", output: [] };
    await store.responses.insert({ tenant: "t", container_id, expires_at: 2 ** 42 }, response, input);
  };
  return { store, load, messagesOf, keep };
}

const said = (role, content) => ({ id: newId("message"), type: "message", role, content });
const call = (call_id) => ({ id: newId("function_call"), type: "function_call", call_id, name: "f", arguments: "{}" });
const result = (call_id) => ({
  id: newId("function_call_output"),
  type: "function_call_output",
  call_id,
  output: `of ${call_id}`,
});
const outline = (messages) =>
  messages.map((message) => message.calls?.map(({ id }) => id).join("+") || message.text || textOf(message.content));

test("a chain of responses gives the same prompt as its items sent again, wherever it is split", async () => {
  const { messagesOf, keep } = await open();
  const turns = fc.array(fc.nat(3), { minLength: 1, maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(turns, fc.array(fc.nat(8), { maxLength: 3 }), async (callCounts, lengths) => {
      const items = callCounts.flatMap((count, turn) => {
        const ids = Array.from({ length: count }, () => newId("call"));
        return [said("user", `ask ${turn}`), ...ids.map(call), ...ids.map(result), said("assistant", `answer ${turn}`)];
      });
      const rest = [...items];
      let previous = null;
      for (const length of lengths) {
        const id = newId("response");
        await keep(id, previous, rest.splice(0, length));
        previous = id;
      }
      expect(await messagesOf({ previous_response_id: previous, input: rest })).toEqual(
        await messagesOf({ input: items }),
      );
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("the calls of one step share a message, and each is followed by its result", async () => {
  const { messagesOf } = await open();
  const input = [said("user", "go"), call("a"), call("b"), result("b"), result("a"), call("c"), result("c")];
  expect(outline(await messagesOf({ input }))).toEqual(["go", "a+b", "of a", "of b", "c", "of c"]);
});

test("what the server already holds is not repeated when a client sends it again", async () => {
  const { messagesOf, keep } = await open();
  const held = [said("user", "go"), call("a"), result("a")];
  await keep("resp_1", null, held);
  const input = [held[0], held[1], result("a"), said("user", "more")];
  expect(outline(await messagesOf({ previous_response_id: "resp_1", input }))).toEqual(["go", "a", "of a", "more"]);
});

test.for([
  [[call("a")], "No tool output found"],
  [[result("a")], "No tool call found"],
  [[{ type: "item_reference", id: "msg_none" }], "not found"],
  [[], "must give the model something"],
])("the input %j is refused", async ([input, message]) => {
  await expect((await open()).messagesOf({ input })).rejects.toThrow(message);
});

test("a history leads to the container that it last used", async () => {
  const { load, keep } = await open();
  const ranIn = (container_id) => ({
    type: "shell_call",
    call_id: container_id,
    action: { commands: [] },
    environment: { type: "container_reference", container_id },
  });
  await keep("resp_1", null, [said("user", "go")], "cntr_stored");
  expect((await load({ input: [ranIn("cntr_1"), ranIn("cntr_2")] })).containerId).toBe("cntr_2");
  expect((await load({ previous_response_id: "resp_1" })).containerId).toBe("cntr_stored");
});

test("a compaction item replaces what came before it, for its own tenant only", async () => {
  const { store, load, messagesOf, keep } = await open();
  const sealed = compactionItem(store.secret, { tenant: "t", containerId: null, messages: [user("summary")] });
  const input = [said("user", "old"), sealed, said("user", "new")];
  expect(outline(await messagesOf({ input }))).toEqual(["summary", "new"]);

  await keep("resp_1", null, [said("user", "go")]);
  await expect(load({ input }, "other")).rejects.toThrow("tenant");
  await expect(load({ previous_response_id: "resp_1" }, "other")).rejects.toThrow("not found");
});
