import { expect, onTestFinished, test } from "vitest";
import { serverForTest } from "../support/server.js";
import { startLlamaCpp } from "./llama-cpp.js";
import { startOllama } from "./ollama.js";

const contextLength = 512;
const TOO_LONG = "one two three four ".repeat(300);

async function clientOf(start) {
  const upstream = await start({ contextLength });
  onTestFinished(upstream.stop);
  const { client } = await serverForTest({ upstream_url: upstream.url });
  return (fields) => client.responses.create({ model: upstream.model, max_output_tokens: 16, ...fields });
}

/** More than the window holds. */
const longHistory = Array.from({ length: 30 }, (_, index) => [
  { role: "user", content: `Question ${index}: ${"is it so? ".repeat(10)}` },
  { role: "assistant", content: "It is so." },
]).flat();

test("Ollama, which drops what does not fit, is sent what fits from the first request on, or the client is warned", async () => {
  const ask = await clientOf(startOllama);
  const cut = await ask({ input: [...longHistory, { role: "user", content: "Hello." }] });
  expect(cut.usage.input_tokens).toBeLessThan(contextLength * 0.8);
  expect(cut.warnings).toBeUndefined();
  expect((await ask({ input: "Hello.", instructions: TOO_LONG })).warnings).toMatchObject([
    { code: "prompt_over_window" },
  ]);
});

test("llama.cpp is sent what fits, and its refusal of the rest is understood", async () => {
  const ask = await clientOf(startLlamaCpp);
  const cut = await ask({ input: [...longHistory, { role: "user", content: "Hello." }] });
  expect(cut.usage.input_tokens).toBeLessThan(contextLength * 0.8);
  await expect(ask({ input: "Hello.", instructions: TOO_LONG })).rejects.toMatchObject({
    code: "context_length_exceeded",
  });
});
