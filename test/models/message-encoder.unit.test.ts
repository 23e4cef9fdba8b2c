import fc from "fast-check";
import { expect, test } from "vitest";
import { MessageEncoder } from "../../src/models/chat-api/message-encoder.js";
import { chatMessages } from "../../src/models/chat-api/messages.js";
import { textContent } from "../../src/models/model.js";
import { CallIds, ProviderStateCodec } from "../../src/models/provider-state.js";
import { system, user } from "../support/models.js";

const codec = new ProviderStateCodec("upstream", "m");
const assistant = (text, calls = []) => ({ role: "assistant", text, reasoning: [], calls });
const parsed = (pieces) => JSON.parse(`[${Buffer.concat(pieces)}]`);

const stepWith = (id, upstreamId) => [
  assistant("", [{ id, name: "shell", arguments: "{}", carry: codec.pack({ id: upstreamId }) }]),
  { role: "tool", callId: id, content: textContent(`résultat ${id}`) },
];

/** Each has the same objects in every prompt, as a session's history has. */
const GROUPS = [
  [system("rules")],
  [user("one")],
  stepWith("call_1", "first"),
  [assistant("answer one")],
  [user("two")],
  [user("two again")],
  stepWith("call_2", "second"),
  [assistant("answer two")],
  [system("note")],
  [user("three")],
  [assistant("answer three")],
  [user("four")],
];

test("kept turns give the same JSON as new ones, whatever is dropped between steps", () => {
  const request = fc.tuple(fc.subarray(GROUPS), fc.subarray(["short_call_ids", "no_null_content"]));
  const isAlwaysRight = (requests) => {
    const encoder = new MessageEncoder(codec);
    for (const [groups, repairs] of requests) {
      const [prompt, dialect] = [groups.flat(), new Set(repairs)];
      expect(parsed(encoder.encode(prompt, dialect))).toEqual(chatMessages(prompt, codec, dialect, new CallIds()));
    }
  };
  fc.assert(fc.property(fc.array(request, { minLength: 10 }), isAlwaysRight), { seed: 1 });
});

test("a kept turn gives up an id that an earlier turn now has", () => {
  const encoder = new MessageEncoder(codec);
  const later = [assistant("answer"), user("two"), ...stepWith("call_2", "same")];
  const idsIn = (prompt) => parsed(encoder.encode(prompt, new Set())).flatMap((message) => message.tool_call_id ?? []);
  expect(idsIn([user("one"), ...later])).toEqual(["same"]);
  expect(idsIn([user("one"), ...stepWith("call_1", "same"), ...later])).toEqual(["same", "call_2"]);
});
