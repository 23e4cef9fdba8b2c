import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Context } from "../../src/agent/compaction/context.js";
import { CutPoints } from "../../src/agent/compaction/cut-points.js";
import { textOf } from "../../src/models/model.js";
import { newId } from "../../src/protocol/ids.js";
import { createResponseRequest } from "../../src/protocol/responses/responses.js";
import { compactionItem } from "../../src/responses/input/compaction-item.js";
import { loadHistory } from "../../src/responses/input/history.js";
import { HistoryCache } from "../../src/responses/input/history-cache.js";
import { toMessages } from "../../src/responses/input/items-to-messages.js";
import { settingsSchema } from "../../src/settings/schema.js";
import { user } from "../support/models.js";
import { addConversation, addResponse, reserve, storeForTest } from "../support/store.js";

async function open({ window = 100_000, mayShorten = true, ...settings } = {}) {
  const store = await storeForTest();
  const memory = reserve();
  const sharedCache = new HistoryCache();
  const load = (request, tenant = "t", historyCache = sharedCache) =>
    loadHistory(
      { store, historyCache },
      { tenant, settings: settingsSchema.parse(settings) },
      createResponseRequest.parse({ model: "m", ...request }),
      {
        memory,
        mayShorten,
        findWindow: async () => window,
      },
    );
  const messagesOf = async (request, cache = sharedCache) =>
    toMessages(await load(request, "t", cache), { secret: store.secret, cache: cache.turns });
  const keep = (id, previous, input, container_id = null) => addResponse(store, id, previous, input, { container_id });
  return { store, memory, load, messagesOf, keep };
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

test("a result that comes after the user's next message still follows its call", async () => {
  const { messagesOf } = await open();
  const input = [said("user", "go"), call("a"), said("user", "hurry"), result("a")];
  expect(outline(await messagesOf({ input }))).toEqual(["go", "a", "of a", "hurry"]);
});

test("the next turn reuses the messages of the turns before it", async () => {
  const { store, messagesOf } = await open();
  await addConversation(store, "conv", [said("user", "go"), call("a"), result("a")]);
  const next = () => messagesOf({ conversation: "conv", input: "more" });
  expect((await next())[2]).toBe((await next())[2]);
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

describe("of a long history", () => {
  const turn = (number, outputLength) => [
    said("user", `ask ${number}`),
    call(`c${number}`),
    { ...result(`c${number}`), output: `${number} ${"word ".repeat(outputLength / 5)} end` },
    said("assistant", `answer ${number}`),
  ];
  const turns = (count, outputLength) =>
    Array.from({ length: count }, (_, number) => turn(number, outputLength)).flat();
  const screenshot = (number) =>
    said("user", [
      { type: "input_text", text: `shot ${number}` },
      { type: "input_image", image_url: `data:image/png;base64,${"A".repeat(10_000)}` },
    ]);

  async function promptFrom(messages, window) {
    const { compaction: pipeline } = settingsSchema.parse({});
    const context = new Context(messages, { preamble: [], tools: [], pipeline, cutPoints: new CutPoints(), window });
    await context.compact(async () => {}, new AbortController().signal);
    return outline(context.prompt);
  }

  test.for(["this release", "an older one"])(
    "a turn holds little of what %s stored, and gets the same prompt",
    async (by) => {
      const { store, memory, messagesOf } = await open({ window: 30_000 });
      const items = [said("system", "rules"), ...turns(60, 40_000), said("user", "now")];
      await addConversation(store, "conv", items);
      if (by === "an older one") await store.db.deleteFrom("item_digests").execute();

      const prompt = await promptFrom(await messagesOf({ conversation: "conv" }), 30_000);
      expect(memory.bytes).toBeLessThan(300_000);
      expect(prompt).toEqual(await promptFrom(await messagesOf({ input: items }), 30_000));
      expect(prompt).toEqual(expect.arrayContaining(["rules", "ask 0", "c50"]));
    },
  );

  test("a turn stops reading at a window's worth, keeps the instructions, and parts no call from its result", async () => {
    const { store, load, messagesOf } = await open({ window: 1000 });
    await addConversation(store, "conv", [said("developer", "rules"), ...turns(300, 3000)]);
    const { items, hasGaps } = await load({ conversation: "conv" });
    expect([items.length < 150, hasGaps]).toEqual([true, true]);
    const shown = outline(await messagesOf({ conversation: "conv" }));
    expect([shown[0], shown.at(-1)]).toEqual(["rules", "answer 299"]);
  });

  test("what is too old to be read is still not repeated when a client sends it again", async () => {
    const { store, load } = await open({ window: 1000 });
    const items = turns(300, 3000);
    await addConversation(store, "conv", items);
    const fresh = said("user", "more");
    const { input } = await load({ conversation: "conv", input: [items[0], items[1], result("c0"), fresh] });
    expect(input.map(({ id }) => id)).toEqual([fresh.id]);
  });

  test("a turn reads the same with the cache as without, whatever is added, deleted or branched off", async () => {
    const { store, load, messagesOf, keep } = await open({ window: 3000 });
    const sealed = () => compactionItem(store.secret, { tenant: "t", containerId: null, messages: [user("summary")] });
    const additions = {
      short: (number) => turn(number, 10),
      long: (number) => turn(number, 4000),
      rules: () => [said("system", "rules")],
      summary: () => [sealed()],
    };
    const change = fc.tuple(fc.constantFrom("short", "long", "long", "long", "rules", "summary"), fc.nat(9));
    await fc.assert(
      fc.asyncProperty(fc.array(change, { minLength: 10, maxLength: 25 }), async (changes) => {
        const conversation = newId("conversation");
        await addConversation(store, conversation, [said("user", "first")]);
        const responses = [];
        for (const [number, [kind, dice]] of changes.entries()) {
          const items = additions[kind](number);
          await store.conversations.append("t", conversation, items);
          responses.push(newId("response"));
          await keep(responses.at(-1), responses.at(dice === 0 ? -3 : -2) ?? null, items);
          for (const request of [{ conversation }, { previous_response_id: responses.at(-1) }]) {
            expect(await load(request)).toEqual(await load(request, "t", new HistoryCache()));
            expect(await messagesOf(request)).toEqual(await messagesOf(request, new HistoryCache()));
          }
          if (dice === 1) await store.conversations.deleteItem(conversation, items.at(-1).id);
        }
      }),
      { seed: 1, numRuns: 8 },
    );
  });

  test("the container is found where its last use is too old to be read", async () => {
    const { store, load } = await open({ window: 1000 });
    const [ran, answer] = [call("c"), said("assistant", "done")];
    await store.items.addHandle({
      id: "c",
      tenant: "t",
      step: "s",
      container_id: "cntr_1",
      carry: null,
      expires_at: 2 ** 42,
    });
    const later = Array.from({ length: 10 }, () => said("user", "word ".repeat(800)));
    await addConversation(store, "conv", [ran, result("c"), answer, ...later]);
    const tools = [{ type: "shell", environment: { type: "container_auto" } }];
    expect(await load({ conversation: "conv", tools })).toMatchObject({ hasGaps: true, containerId: "cntr_1" });
  });

  test("the newest images are read up to max_history_size, and older messages keep their text", async () => {
    const { store, load } = await open({ max_history_size: "35k" });
    await addConversation(store, "conv", [0, 1, 2, 3, 4].map(screenshot));
    const { items } = await load({ conversation: "conv" });
    expect(items.map(({ content: [{ text }, { type }] }) => `${text} ${type}`)).toEqual([
      ...["shot 0 input_text", "shot 1 input_text"],
      ...["shot 2 input_image", "shot 3 input_image", "shot 4 input_image"],
    ]);
  });

  test("with compaction off, one over max_history_size is refused", async () => {
    const { store, load } = await open({ max_history_size: "35k", mayShorten: false });
    await addConversation(store, "conv", [0, 1, 2, 3, 4].map(screenshot));
    await expect(load({ conversation: "conv" })).rejects.toThrow("max_history_size");
  });

  test("only the last compaction item and the instructions before it are read", async () => {
    const { store, load } = await open();
    const sealed = () => compactionItem(store.secret, { tenant: "t", containerId: null, messages: [user("summary")] });
    const needed = [said("system", "rules"), sealed(), said("user", "new")];
    await addConversation(store, "conv", [needed[0], ...turns(2, 10), sealed(), ...turns(2, 10), ...needed.slice(1)]);
    expect(await load({ conversation: "conv" })).toMatchObject({ items: needed, hasGaps: false });
  });
});

test("references cannot make a small request stand for more than a body may hold", async () => {
  const { store, load } = await open({ max_body_size: "100k" });
  const item = said("user", "x".repeat(40_000));
  await addConversation(store, "conv", [item]);
  expect((await load({ input: [{ id: item.id }, { id: item.id }] })).input).toHaveLength(2);
  await expect(load({ input: Array(3).fill({ id: item.id }) })).rejects.toThrow("max_body_size");
});
