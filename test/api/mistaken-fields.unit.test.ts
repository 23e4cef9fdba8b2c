import { expect, test } from "vitest";
import { findMistakenFields } from "../../src/protocol/mistaken-fields.js";
import { createResponseRequest } from "../../src/protocol/responses/responses.js";

const shell = (options) => ({ tools: [{ type: "shell", environment: { type: "container_auto", ...options } }] });
const warningsFor = (extra) => findMistakenFields(createResponseRequest, { model: "m", input: "go", ...extra });

test.for([
  [
    { tools: [{ type: "code_interpreter", container: { type: "auto", files: ["file-1"] } }] },
    "tools[0].container.files",
    "tools[0].container.file_ids",
  ],
  [shell({ memory: "4g" }), "tools[0].environment.memory", "tools[0].environment.memory_limit"],
  [{ max_tokens: 5 }, "max_tokens", "max_output_tokens"],
  [{ previousResponseId: "resp_1" }, "previousResponseId", "previous_response_id"],
  [{ temprature: 1 }, "temprature", "temperature"],
])("%j is pointed to the right name", ([extra, written, meant]) => {
  expect(warningsFor(extra)).toEqual([
    { code: "unknown_field", message: `'${written}' has no effect. Did you mean '${meant}'?` },
  ]);
});

test.for([
  shell({ memory_limit: "4g" }),
  { not_yet_invented: 1, client_metadata: {}, prompt_cache_key: "k", user: "u", stream_options: {} },
  { metadata: { max_tokens: "5" } },
  { max_tokens: null },
  { top_k: 40 },
])("%j gets no warning", (extra) => {
  expect(warningsFor(extra)).toEqual([]);
});

test("the search stops in a long request", () => {
  const fine = Array.from({ length: 10_000 }, () => ({ type: "compaction" }));
  const mistaken = { type: "compaction", compactThreshold: 1 };
  expect(warningsFor({ context_management: fine.map(() => mistaken) })).toHaveLength(10);
  expect(warningsFor({ context_management: [...fine, mistaken] })).toEqual([]);
});
