import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toolPath } from "../support/tool-path.js";
import { chatTemplate } from "./chat-template.js";
import { startModelProcess } from "./model-process.js";
import { startOllama } from "./ollama.js";

const model = "smollm2";

/** llama.cpp reads only GGUF, and its own converter needs PyTorch. Ollama writes the same format when it imports. */
async function writeGguf(path) {
  const ollama = await startOllama();
  try {
    renameSync(await ollama.ggufPath(), path);
  } finally {
    await ollama.stop();
  }
}

/** A `llama-server` with the model loaded. It has one slot, so a request meets the cache of the one before it. */
export async function startLlamaCpp({ contextLength = 4096, line = undefined } = {}) {
  const program = toolPath("llama-server", "conda", "llama.cpp=9222=cpu*");
  const server = await startModelProcess("/health", async ({ folder, port }) => {
    await writeGguf(join(folder, "model.gguf"));
    writeFileSync(join(folder, "template.jinja"), chatTemplate("llama-cpp.jinja"));
    const args = [
      ["--host", "127.0.0.1", "--port", port],
      ["--model", "model.gguf", "--alias", model],
      ["--jinja", "--chat-template-file", "template.jinja"],
      ["--ctx-size", contextLength, "--parallel", 1],
      ["--temp", 0, "--seed", 1],
      ["--threads", 1, "--flash-attn", "on"],
    ];
    return { program, args: args.flat().map(String), line, env: { LLAMA_ARG_PORT: port } };
  });
  return { ...server, model };
}
