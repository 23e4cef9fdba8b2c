import { z } from "zod";
import { unlessAborted } from "../util/signals.js";
import type { Route } from "./routes.js";
import { abortError } from "./upstream-errors.js";

const KEEP_ANSWER_MS = 300_000;
/** A missing answer is cached only briefly, because Ollama knows a model's window once it has loaded the model. */
const KEEP_NO_ANSWER_MS = 30_000;

const tokens = z.int().positive().optional().catch(undefined);
const listed = z.object({ id: z.string(), max_model_len: tokens, context_length: tokens, context_window: tokens });
const modelList = z.object({ data: z.array(listed) });
const llamaProps = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });
const ollamaLoaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens })) });
const ollamaModel = z.object({ parameters: z.string() });

export function cachedContextWindow(route: Route): (signal?: AbortSignal) => Promise<number | undefined> {
  let answer: Promise<number | undefined>;
  let expiresAt = 0;
  return async (signal) => {
    if (route.upstream.settings.context_window) return route.upstream.settings.context_window;
    if (Date.now() >= expiresAt) {
      expiresAt = Date.now() + KEEP_NO_ANSWER_MS;
      answer = ask(route).then((size) => {
        if (size) expiresAt = Date.now() + KEEP_ANSWER_MS;
        return size;
      });
    }
    // Other callers share the lookup, so an abort ends only this caller's wait.
    return signal ? unlessAborted(answer, signal).catch(() => Promise.reject(abortError(signal))) : answer;
  };
}

/** The window that the server gives a request, which is often far smaller than the one the model was trained for. */
async function ask({ upstream, model }: Route): Promise<number | undefined> {
  const entry = modelList.safeParse(await upstream.lookUp("models")).data?.data.find(({ id }) => id === model);
  const fromList = entry?.max_model_len ?? entry?.context_length ?? entry?.context_window;
  if (fromList) return fromList;

  const [props, loaded, shown] = await Promise.all([
    upstream.lookUp(`../props?${new URLSearchParams({ model })}`),
    upstream.lookUp("../api/ps"),
    upstream.lookUp("../api/show", { model }),
  ]);
  const running = ollamaLoaded
    .safeParse(loaded)
    .data?.models.find(({ name }) => [model, `${model}:latest`].includes(name));
  const configured = /^num_ctx\s+(\d+)/m.exec(ollamaModel.safeParse(shown).data?.parameters ?? "")?.[1];
  return (
    llamaProps.safeParse(props).data?.default_generation_settings.n_ctx ??
    running?.context_length ??
    (Number(configured) || undefined)
  );
}
