import type { Containers } from "../containers/containers.js";
import type { LiveFeed, LiveFeedEvent } from "../containers/live-feed.js";
import { measureUsage } from "../containers/usage.js";
import { EventStream } from "../http/event-stream.js";
import { type Route, route } from "../http/route.js";
import { containerUsage } from "../protocol/containers.js";

/** These do not count as activity, so an open console keeps no container alive. */
export const watchingRoutes = (containers: Containers, liveFeed: LiveFeed): Route[] => [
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
