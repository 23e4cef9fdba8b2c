import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { toolPath } from "../support/tool-path.js";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const FILES = [
  "config.json",
  "model.safetensors",
  "special_tokens_map.json",
  "tokenizer.json",
  "tokenizer_config.json",
];

/** The folder of the model's safetensors, which the first call downloads. */
export function weightsFolder() {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "shellyard", "weights", MODEL);
  if (FILES.every((file) => existsSync(join(folder, file)))) return folder;
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: "1", HF_HUB_DISABLE_UPDATE_CHECK: "1" };
  execFileSync(toolPath("hf", "conda", "huggingface_hub"), ["download", MODEL, ...FILES, "--local-dir", folder], {
    env,
  });
  return folder;
}
