import * as z from "zod";
import { unlessAborted } from "../util/signals.js";
import type { Route } from "./routes.js";
import { abortError } from "./upstream-errors.js";

const KEEP_ANSWER_MS = 300_000;
/** A missing answer is cached only briefly, because the server may just have been busy or down. */
const KEEP_NO_ANSWER_MS = 30_000;
/** This is Ollama's own limit on loading a model. */
const LOAD_TIMEOUT_MS = 300_000;

const tokens = z.int().positive().optional().catch(undefined);
const listed = z.object({ id: z.string(), max_model_len: tokens, context_length: tokens, context_window: tokens });
const modelList = z.object({ data: z.array(listed) });
const llamaProps = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });
const ollamaLoaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens })) });
const ollamaModel = z.object({
  parameters: z.string().optional(),
  remote_host: z.string().optional(),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});
const lmStudioList = z.object({ data: z.array(z.object({ id: z.string(), loaded_context_length: tokens })) });

export function cachedContextWindow(route: Route): (signal?: AbortSignal) => Promise<number | undefined> {
  let answer: Promise<number | undefined>;
  let lastKnown: number | undefined;
  let expiresAt = 0;
  return async (signal) => {
    if (route.upstream.settings.context_window) return route.upstream.settings.context_window;
    if (Date.now() >= expiresAt) {
      expiresAt = Infinity;
      answer = ask(route).then((size) => {
        expiresAt = Date.now() + (size ? KEEP_ANSWER_MS : KEEP_NO_ANSWER_MS);
        lastKnown = size ?? lastKnown;
        return lastKnown;
      });
    }
    // Other callers share the lookup, so an abort ends only this caller's wait.
    return signal ? unlessAborted(answer, signal).catch(() => Promise.reject(abortError(signal))) : answer;
  };
}

/** The window that the server gives a request, which is often far smaller than the one the model was trained for. */
async function ask(route: Route): Promise<number | undefined> {
  const { upstream, model } = route;
  const entry = modelList.safeParse(await upstream.lookUp("models")).data?.data.find(({ id }) => id === model);
  const fromList = entry?.max_model_len ?? entry?.context_length ?? entry?.context_window;
  if (fromList) return fromList;

  const [props, lmStudio, loaded] = await Promise.all([
    upstream.lookUp(`../props?${new URLSearchParams({ model })}`),
    upstream.lookUp("../api/v0/models"),
    upstream.lookUp("../api/ps"),
  ]);
  return (
    llamaProps.safeParse(props).data?.default_generation_settings.n_ctx ??
    lmStudioList.safeParse(lmStudio).data?.data.find(({ id }) => id === model)?.loaded_context_length ??
    askOllama(route, ollamaLoaded.safeParse(loaded).success)
  );
}

/** Ollama chooses a window when it loads a model. The model is loaded even if it is listed, as another client may have chosen. */
async function askOllama({ upstream, model }: Route, canLoad: boolean): Promise<number | undefined> {
  const shown = ollamaModel.safeParse(await upstream.lookUp("../api/show", { model })).data;
  // A cloud model is never loaded, and has its whole window.
  if (shown?.remote_host)
    return tokens.parse(Object.entries(shown.model_info ?? {}).find(([key]) => key.endsWith(".context_length"))?.[1]);

  if (canLoad) await upstream.lookUp("../api/chat", { model, messages: [], stream: false }, LOAD_TIMEOUT_MS);
  const loaded = canLoad ? ollamaLoaded.safeParse(await upstream.lookUp("../api/ps")).data?.models : [];
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
  const configured = /^num_ctx\s+(\d+)/m.exec(shown?.parameters ?? "")?.[1];
  return (
    loaded?.find(({ name }) => names.includes(name.toLowerCase()))?.context_length ?? (Number(configured) || undefined)
  );
}
