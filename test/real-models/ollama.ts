import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { toolPath } from "../support/tool-path.js";
import { chatTemplate } from "./chat-template.js";
import { startModelProcess } from "./model-process.js";
import { weightsFolder } from "./weights.js";

const model = "smollm2";

/** An Ollama that has the model and has not loaded it. Without `contextLength`, Ollama chooses the context window. */
export async function startOllama({ contextLength = undefined, line = undefined } = {}) {
  const program = toolPath("ollama", "conda", "ollama=0.24=cpu*");
  const modelfile = [
    `FROM ${weightsFolder()}`,
    `TEMPLATE """${chatTemplate("ollama.gotmpl")}"""`,
    "PARAMETER stop <|im_end|>",
    "PARAMETER seed 1",
  ].join("\n");
  const server = await startModelProcess("/api/version", ({ folder, port }) => {
    writeFileSync(join(folder, "Modelfile"), modelfile);
    const env = { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: "1", OLLAMA_CONTEXT_LENGTH: contextLength };
    return { program, args: ["serve"], env, line };
  });
  const cli = async (...args) =>
    (await promisify(execFile)(program, args, { cwd: server.folder, env: server.env })).stdout;

  try {
    await cli("create", model, "--quantize", "q8_0");
  } catch (error) {
    await server.stop();
    throw error;
  }
  const ggufPath = async () => /^FROM (.+)$/m.exec(await cli("show", "--modelfile", model))[1];
  return { ...server, model, ggufPath };
}
