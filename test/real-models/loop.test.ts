import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { containerOf, stdoutOf } from "../support/api.js";
import { shellyard } from "../support/run-program.js";
import { serverForTest } from "../support/server.js";
import { startLlamaCpp } from "./llama-cpp.js";
import { startOllama } from "./ollama.js";

describe.each([
  ["Ollama", startOllama],
  ["llama.cpp", startLlamaCpp],
])("%s", (name, start) => {
  let upstream;
  beforeAll(async () => {
    upstream = await start();
  });
  afterAll(() => upstream?.stop());

  /** A container with a file whose word the model cannot guess, and a way to ask the model about it. */
  async function setUp() {
    const { client, create, run } = await serverForTest({ upstream_url: upstream.url });
    const container_id = await create();
    await run(container_id, "echo giraffe > word; echo 7291 > number");
    const tools = [{ type: "shell", environment: { type: "container_reference", container_id } }];
    // Ollama's OpenAI routes ignore the Modelfile's temperature.
    const defaults = { model: upstream.model, tools, temperature: 0, max_output_tokens: 200 };
    return (fields) => client.responses.create({ ...defaults, ...fields });
  }

  test("doctor learns the context window, and says that it is too small", async () => {
    const { stdout } = await shellyard(["doctor", "--model", upstream.model, "--upstream-url", upstream.url]);
    expect(stdout).toMatch(/^warn +context window: 4096 tokens are too few/m);
  });

  test("the model runs a command and reports its output, in two turns", async () => {
    const ask = await setUp();
    const first = await ask({ input: "Run this command: cat word" });
    expect([stdoutOf(first), first.output_text]).toEqual([["giraffe\n"], expect.stringContaining("giraffe")]);
    const second = await ask({ input: "Run this command: cat number", previous_response_id: first.id });
    expect([stdoutOf(second), second.output_text]).toEqual([["7291\n"], expect.stringContaining("7291")]);
    expect(containerOf(second)).toBe(containerOf(first));
    // Ollama does not report its cache.
    if (name === "llama.cpp")
      expect(second.usage.input_tokens_details.cached_tokens).toBeGreaterThan(second.usage.input_tokens * 0.9);
  });

  test("with a format, the command runs and the answer fits", async () => {
    const ask = await setUp();
    const properties = { printed: { type: "integer" } };
    const schema = { type: "object", properties, required: ["printed"], additionalProperties: false };
    const format = { type: "json_schema", name: "answer", schema };
    const response = await ask({ input: "Run this command: cat number", text: { format } });
    expect(stdoutOf(response)).toEqual(["7291\n"]);
    // A model of this size does not carry the right number over into the JSON.
    expect(JSON.parse(response.output_text)).toEqual({ printed: expect.any(Number) });
  });

  test("a model that cannot think answers a request for reasoning", async () => {
    const ask = await setUp();
    const response = await ask({ input: "Run this command: cat word", reasoning: { effort: "low" } });
    expect(stdoutOf(response)).toEqual(["giraffe\n"]);
    expect(response.warnings?.map(({ code }) => code)).toEqual(name === "Ollama" ? ["parameter_left_out"] : undefined);
  });

  test("a call that the token limit cuts off does not run", async () => {
    const ask = await setUp();
    const response = await ask({ input: "Run this command: cat word", max_output_tokens: 16 });
    expect([response.status, stdoutOf(response)]).toEqual(["incomplete", []]);
  });
});
