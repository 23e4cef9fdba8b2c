import type { Caller } from "../access/caller.js";
import type { Approvals } from "../approvals/approvals.js";
import { deniesAllCommands, deniesTerminals } from "../commands/policy.js";
import type { Containers } from "../containers/containers.js";
import type { LiveFeed, LiveFeedEvent } from "../containers/watching/live-feed.js";
import { listOthers, toSummary } from "../containers/watching/summaries.js";
import { measureEverywhere, measureOwned, measureUsage } from "../containers/watching/usage.js";
import { EventStream } from "../http/event-stream.js";
import { type Route, route } from "../http/route.js";
import type { Peers } from "../peers/peers.js";
import type { Servers } from "../peers/servers.js";
import { containerUsage } from "../protocol/containers.js";
import { type KeyInfo, overview, overviewQuery, usageList } from "../protocol/watching.js";
import type { Store } from "../store/store.js";

interface Deps {
  store: Store;
  containers: Containers;
  approvals: Approvals;
  liveFeed: LiveFeed;
  peers: Peers;
  servers: Servers;
}

const WAITING = { status: "pending", mode: "operator", order: "asc", limit: 20 } as const;

/** These do not count as activity, so an open console keeps no container alive. */
export const watchingRoutes = ({ store, containers, approvals, liveFeed, peers, servers }: Deps): Route[] => [
  route({
    method: "get",
    path: "/overview",
    summary: "Give all that the console lists: the key, containers, their use, and calls that wait",
    query: overviewQuery,
    isMonitoring: true,
    returns: overview,
    handle: async ({ caller, tenant, query }) => ({
      object: "overview" as const,
      key: describeKey(caller),
      usage: await measureEverywhere({ containers, peers, servers }, tenant),
      running: (await store.containers.running(tenant)).map(toSummary),
      others: await listOthers(store, tenant, query),
      approvals: await approvals.list(tenant, WAITING),
    }),
  }),
  route({
    method: "get",
    path: "/usage",
    summary: "Tell what each running container is using now",
    isMonitoring: true,
    returns: usageList,
    handle: async ({ tenant, request }) => ({
      object: "list" as const,
      data: await (peers.readToken(request.headers)
        ? measureOwned(containers, tenant)
        : measureEverywhere({ containers, peers, servers }, tenant)),
    }),
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/usage",
    summary: "Tell what a container is using now",
    isMonitoring: true,
    returns: containerUsage,
    handle: ({ tenant, params }) => measureUsage(containers, tenant, params.container_id),
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/transcript",
    summary: "Follow a container's turn log and live output, as server-sent events",
    isMonitoring: true,
    returns: "bytes",
    async handle({ caller, params, response, signal }) {
      const stream = new EventStream<LiveFeedEvent>(response);
      await liveFeed.follow(caller, params.container_id, stream, signal);
      return stream.end();
    },
  }),
];

const describeKey = ({ keyName, tenant, role, settings }: Caller): KeyInfo => ({
  name: keyName,
  tenant,
  role,
  rate_limit: settings.rate_limit ?? null,
  may: {
    approve: role === "approver",
    create: settings.quota_containers !== 0,
    run: !deniesAllCommands(settings),
    open_terminal: !deniesTerminals(settings),
  },
});
