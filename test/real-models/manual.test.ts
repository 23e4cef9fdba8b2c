import { expect, onTestFinished, test } from "vitest";
import { ModelRouter } from "../../src/models/router.js";
import { loadSettings } from "../../src/settings/load.js";
import { codeBlock } from "../manual/markdown.js";
import { startLlamaCpp } from "./llama-cpp.js";
import { startOllama } from "./ollama.js";

/** The test's model was trained on no more than this, which is twice Ollama's default. */
const LARGEST_WINDOW = 8192;

test.for([
  [codeBlock("docs/tutorial.md", "ollama serve"), startOllama],
  [codeBlock("docs/guides/models.md", "ollama serve"), startOllama],
  [codeBlock("docs/guides/models.md", "llama-server"), startLlamaCpp],
])("%s gives the model its whole window", async ([line, start]) => {
  const upstream = await start({ line });
  onTestFinished(upstream.stop);
  const models = new ModelRouter(loadSettings({ env: { SHELLYARD_UPSTREAM_URL: upstream.url } }));
  expect(await models.contextWindow(upstream.model)).toBeGreaterThanOrEqual(LARGEST_WINDOW);
});
