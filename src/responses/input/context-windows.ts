import type { Logger } from "pino";
import { LITERAL } from "../../models/literal.js";
import type { ModelRouter } from "../../models/router.js";

const ASSUMED_WINDOW = 128_000;
const TINY_WINDOW = 4096;
const MAX_WARNINGS = 100;

/** Finds how many tokens a model can hold, and warns once of a model for which that is unknown or tiny. */
export class ContextWindows {
  private readonly warned = new Set<string>();

  constructor(
    private readonly models: ModelRouter,
    private readonly configured: number | undefined,
    private readonly log: Logger,
  ) {}

  async of(model: string, signal: AbortSignal): Promise<number> {
    if (model === LITERAL) return Infinity;
    const window = this.configured ?? (await this.models.contextWindow(model, signal));
    if (window === undefined) {
      this.warnOnce(
        `The context window of '${model}' is unknown, and is taken to be ${ASSUMED_WINDOW} tokens. Set context_window: some servers, Ollama among them, silently drop what does not fit.`,
      );
    } else if (window <= TINY_WINDOW) {
      this.warnOnce(
        `The context window of '${model}' is only ${window} tokens, so it will see little output and history. Raise it on the model server (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: -c).`,
      );
    }
    return window ?? ASSUMED_WINDOW;
  }

  private warnOnce(message: string): void {
    if (this.warned.has(message) || this.warned.size >= MAX_WARNINGS) return;
    this.warned.add(message);
    this.log.warn(message);
  }
}
