import { LRUCache } from "lru-cache";
import { randomHex } from "../protocol/ids.js";
import type { Settings } from "../settings/schema.js";
import { chatAdapter } from "./chat-api/chat-adapter.js";
import { cachedContextWindow } from "./context-window.js";
import { LITERAL, literalModel } from "./literal.js";
import type { Model } from "./model.js";
import { type ListedModel, listModels } from "./model-list.js";
import { withRepairs } from "./repairs/with-repairs.js";
import { responsesAdapter } from "./responses-api/responses-adapter.js";
import { createUpstreams, findRoute, type Route } from "./routes.js";
import type { Upstream } from "./upstream.js";
import { upstreamErrors } from "./upstream-errors.js";

/** Clients choose the names, so what is kept for each name is bounded. */
const MAX_KEPT = 256;

interface Routed {
  model: Model;
  contextWindow(signal?: AbortSignal): Promise<number | undefined>;
}

/** Finds what answers to a model's name. */
export class ModelRouter {
  /** Sent with every upstream request. A request that arrives with it has gone in a circle. */
  readonly senderId = randomHex(24);
  private readonly upstreams: Upstream[];
  private readonly kept = new LRUCache<string, Routed>({ max: MAX_KEPT });

  /** Throws a `SettingsError` where an upstream cannot be used as configured. */
  constructor(
    private readonly settings: Settings,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    this.upstreams = createUpstreams(settings, this.senderId, env);
  }

  /** The upstreams' credentials, for keeping them out of logs. */
  get secrets(): string[] {
    return this.upstreams.flatMap(({ credentials }) => credentials.secrets);
  }

  resolve(name: string): Model {
    return name === LITERAL ? literalModel : this.routed(name).model;
  }

  /** The tokens that the model can hold, where the settings or its server say. */
  async contextWindow(name: string, signal?: AbortSignal): Promise<number | undefined> {
    return name === LITERAL ? undefined : this.routed(name).contextWindow(signal);
  }

  /** Where requests for a name go. `literal` has no route. */
  route(name: string): Route {
    if (name === LITERAL) throw upstreamErrors.literalHasNoServer();
    const route = findRoute(this.upstreams, name);
    if (!route) throw upstreamErrors.noUpstream(name);
    return route;
  }

  list(): Promise<ListedModel[]> {
    return listModels(this.upstreams);
  }

  private routed(name: string): Routed {
    const known = this.kept.get(name);
    if (known) return known;
    const route = this.route(name);
    const adapter = route.upstream.settings.api === "chat" ? chatAdapter(route) : responsesAdapter(route);
    const routed = {
      model: withRepairs(adapter, route.upstream.label, this.settings),
      contextWindow: cachedContextWindow(route),
    };
    this.kept.set(name, routed);
    return routed;
  }
}
