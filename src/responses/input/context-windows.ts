import { LITERAL } from "../../models/literal.js";
import type { ModelRouter } from "../../models/router.js";
import type { LogWarning, Warning } from "../../protocol/warnings.js";
import { warnings } from "../../protocol/warnings.js";

const ASSUMED_WINDOW = 128_000;
const TINY_WINDOW = 4096;
const MAX_WARNINGS = 100;

/** Finds how many tokens a model can hold, and warns once of a model for which that is unknown or tiny. */
export class ContextWindows {
  private readonly warned = new Set<string>();

  constructor(
    private readonly models: ModelRouter,
    private readonly configured: number | undefined,
    private readonly logWarning: LogWarning,
  ) {}

  async find(model: string, signal: AbortSignal): Promise<{ window: number; isWindowKnown: boolean }> {
    // It reads only the last request, so any window will do.
    if (model === LITERAL) return { window: TINY_WINDOW, isWindowKnown: false };
    const window = this.configured ?? (await this.models.contextWindow(model, signal));
    if (window === undefined) {
      this.warnOnce(warnings.contextWindowUnknown(model, ASSUMED_WINDOW));
    } else if (window <= TINY_WINDOW) {
      this.warnOnce(warnings.contextWindowSmall(model, window));
    }
    return { window: window ?? ASSUMED_WINDOW, isWindowKnown: window !== undefined };
  }

  private warnOnce(warning: Warning): void {
    if (this.warned.has(warning.message) || this.warned.size >= MAX_WARNINGS) return;
    this.warned.add(warning.message);
    this.logWarning(warning);
  }
}
