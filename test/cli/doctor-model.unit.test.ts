import { expect, test } from "vitest";
import { checkContextWindow, checkModel } from "../../src/cli/doctor/model.js";
import { routerWith, upstreamForFile } from "../support/models.js";
import { shellStep } from "../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const models = routerWith({ upstreams: [{ name: "u", url: upstream.url, context_window: 4096 }] });

test("passes a model that calls the tool and reports the result", async () => {
  upstream.respondWith(({ messages }) =>
    messages.length === 1 ? shellStep("cat") : { text: messages.at(-1).content },
  );
  expect(await checkModel(models, "m")).toBe("m called the tool and reported its result");
});

test.each([
  [32_768, undefined, "32768 tokens"],
  [4096, undefined, { warning: expect.stringMatching(/4096 tokens are too few.*OLLAMA_CONTEXT_LENGTH/) }],
  [4096, 32_768, { warning: expect.stringContaining("only 4096 tokens") }],
  [undefined, undefined, { warning: expect.stringContaining("Set context_window") }],
])("judges a served window of %s, with context_window %s", async (served, configured, finding) => {
  const router = routerWith({ upstreams: [{ name: "u", url: upstream.url, context_window: served }] });
  expect(await checkContextWindow(router, "m", configured)).toEqual(finding);
});

test("passes literal", async () => {
  expect(await checkModel(models, "literal")).toBe("literal called the tool and reported its result");
});

test.each([
  ["never calls", [{ text: "I cannot." }], /without calling the tool.*supports tool calls/],
  [
    "has its call taken for text",
    Array(3).fill({ text: "<tool_call>{}" }),
    /no tool call.*--tool-call-parser.*--jinja/,
  ],
  ["writes broken arguments", [{ calls: [{ name: "shell", arguments: "{" }] }], /cannot be run/],
  ["ignores the result", [shellStep("cat"), { text: "No idea." }], /ignores the result/],
  ["never answers", Array(9).fill(shellStep("cat")), /never answers/],
  ["never stops", [{ text: "a".repeat(50_000), hang: true as const }], /on and on/],
])("fails a model that %s", async (_name, steps, fix) => {
  upstream.script(...steps);
  await expect(checkModel(models, "m")).rejects.toThrow(fix);
});
