import { expect, test } from "vitest";
import { serverForFile } from "../support/server.js";

const WINDOW = 8000;
const { client, upstream } = await serverForFile();
upstream.pages["/v1/models"] = { data: [{ id: "known", max_model_len: WINDOW }] };

test("max_output_tokens is lowered to what a known window leaves, and nothing is cut for it", async () => {
  const input = Array.from({ length: 10 }, (_, index) => ({
    role: "user",
    content: `${index} ${"word ".repeat(200)}`,
  }));
  for (const model of ["known", "unknown"]) {
    upstream.script({ text: "Yes." });
    await client.responses.create({ model, input, max_output_tokens: 7900 });
    const { messages, max_tokens } = upstream.requests[0].body;
    expect(messages[0].content).toBe(input.map(({ content }) => content).join("\n\n"));
    if (model === "unknown") expect(max_tokens).toBe(7900);
    else expect(max_tokens).toSatisfy((limit) => limit > 4000 && limit < WINDOW - 2000);
  }
});

test("a prompt that the window cannot hold is reported, even if the server takes it", async () => {
  upstream.script({ text: "Yes.", usage: { input: WINDOW, output: 1 } });
  const response = await client.responses.create({
    model: "known",
    input: "Go.",
    instructions: "word ".repeat(20_000),
  });
  expect(response.warnings).toMatchObject([{ code: "prompt_over_window" }]);
});
