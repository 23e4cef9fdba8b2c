import { LITERAL } from "../../models/literal.js";
import { ModelRouter } from "../../models/router.js";
import type { Settings } from "../../settings/schema.js";
import { upstreamUrl } from "../../settings/upstream.js";
import { oneLine } from "../../util/escape.js";
import { warn } from "../print.js";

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
  const upstream_key = chooseKey(settings, name, url, env);
  const chosen = { ...settings, upstreams: [], upstream_url: url, upstream_key };
  if (name !== "openai") return chosen;
  if (!upstream_key)
    throw new Error("--upstream openai needs OpenAI's key, in OPENAI_API_KEY or SHELLYARD_UPSTREAM_KEY.");
  return { ...chosen, upstream_api: "responses" };
}

/** A key that the settings hold for another upstream is the last choice. */
function chooseKey(settings: Settings, name: string, url: string, env: NodeJS.ProcessEnv): string | undefined {
  const { upstream_url, upstream_key, api_key } = settings;
  // Those who use a Shellyard server have its key in OPENAI_API_KEY.
  const isOurs = env.OPENAI_API_KEY?.startsWith("sk-shellyard-") || env.OPENAI_API_KEY === api_key;
  const openAiKey = name === "openai" && !isOurs ? env.OPENAI_API_KEY : undefined;
  if (!upstream_key) return openAiKey;
  if (env.SHELLYARD_UPSTREAM_KEY || !upstream_url || originOf(upstream_url) === originOf(url)) return upstream_key;
  if (openAiKey) return openAiKey;
  warn(
    `The upstream_key for ${originOf(upstream_url)} is sent to ${originOf(url)} too. Set SHELLYARD_UPSTREAM_KEY for this server, or list the other under 'upstreams' with its key.`,
  );
  return upstream_key;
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
