import { LITERAL } from "../../models/literal.js";
import { ModelRouter } from "../../models/router.js";
import type { Settings } from "../../settings/schema.js";
import { upstreamUrl } from "../../settings/upstream.js";
import { oneLine } from "../../util/escape.js";

/** Where each server listens unless it is told otherwise. */
export const PRESETS = new Map([
  ["ollama", "http://127.0.0.1:11434/v1"],
  ["llama.cpp", "http://127.0.0.1:8080/v1"],
  ["vllm", "http://127.0.0.1:8000/v1"],
  ["lmstudio", "http://127.0.0.1:1234/v1"],
  ["openai", "https://api.openai.com/v1"],
]);

const MAX_NAMED = 20;

/** This machine has several names. */
const originOf = (url: string): string => new URL(url).origin.replace(/\/\/(localhost|\[::1\])(?=:|$)/, "//127.0.0.1");

/** The settings with `--upstream`, a preset's name or a URL, as their only model server. */
export function withUpstream(settings: Settings, upstream: string | undefined, env: NodeJS.ProcessEnv): Settings {
  if (upstream === undefined) return settings;
  const name = upstream.toLowerCase();
  const url = PRESETS.get(name) ?? upstreamUrl.safeParse(upstream).data;
  if (!url)
    throw new Error(`--upstream: expected one of ${[...PRESETS.keys()].join(", ")}, or a URL that begins with http.`);
  // The file's key belongs to the file's upstream.
  const isAnother = settings.upstream_url && originOf(settings.upstream_url) !== originOf(url);
  const key = isAnother ? env.SHELLYARD_UPSTREAM_KEY || undefined : settings.upstream_key;
  const chosen = { ...settings, upstreams: [], upstream_url: url, upstream_key: key };
  if (name !== "openai") return chosen;

  // Those who use a Shellyard server have its key in OPENAI_API_KEY.
  const isOurs = env.OPENAI_API_KEY?.startsWith("sk-shellyard-") || env.OPENAI_API_KEY === settings.api_key;
  const upstream_key = key ?? (isOurs ? undefined : env.OPENAI_API_KEY);
  if (!upstream_key)
    throw new Error("--upstream openai needs OpenAI's key, in OPENAI_API_KEY or SHELLYARD_UPSTREAM_KEY.");
  return { ...chosen, upstream_key, upstream_api: "responses" };
}

/** With no model named, a server that has only one leaves no doubt. */
export async function chooseModel(settings: Settings, named: string | undefined): Promise<string> {
  if (named === LITERAL) return named;
  if (!settings.upstream_url && settings.upstreams.length === 0) {
    throw new Error(
      "No model server is set. Give one, as in '--upstream ollama --model qwen3', or try '--model literal', which runs what you type.",
    );
  }
  if (named) return named;
  const names = (await new ModelRouter(settings).list()).map(({ id }) => id).filter((id) => id !== LITERAL);
  if (names.length === 1 && names[0]) return names[0];
  const known = oneLine(names.slice(0, MAX_NAMED).join(", "));
  throw new Error(
    `Name a model with --model. ${known ? `The server has: ${known}.` : "The server lists none: is it running?"}`,
  );
}
