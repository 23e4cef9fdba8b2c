import type { AutoContainerOptions } from "../../protocol/containers.js";
import { errors } from "../../protocol/errors.js";
import type { RequestedTool } from "../../protocol/responses/tools.js";

/** What the tools of one request ask for together: a container's id, options for an automatic container, or both. */
export interface ContainerRequest {
  id: string | undefined;
  options: AutoContainerOptions;
}

/** Returns the id of the container that a tool names, or the options for an automatic one. */
export function requestedContainer(tool: RequestedTool): string | AutoContainerOptions | undefined {
  if (tool.type === "code_interpreter") return tool.container ?? {};
  if (tool.type !== "shell" || !tool.environment || tool.environment.type === "local") return undefined;
  return tool.environment.type === "container_reference" ? tool.environment.container_id : tool.environment;
}

/** All of a request's tools share one container: the one named, or the one last used, or a new one. */
export function mergeContainerRequests(tools: RequestedTool[]): ContainerRequest | undefined {
  const requests = tools.flatMap((tool) => requestedContainer(tool) ?? []);
  if (requests.length === 0) return undefined;
  const [id, ...otherIds] = new Set(requests.filter((requested) => typeof requested === "string"));
  if (otherIds.length > 0) throw errors.unsupported("tools", "The tools of one request must use the same container.");

  const all = requests.filter((requested) => typeof requested !== "string");
  const given = all.flatMap((options) =>
    Object.entries(options).filter(([, value]) => value !== null && value !== undefined),
  );
  const options: AutoContainerOptions = {
    ...Object.fromEntries(given),
    file_ids: [...new Set(all.flatMap(({ file_ids }) => file_ids ?? []))],
    skills: all.flatMap(({ skills }) => skills ?? []),
  };
  return { id, options };
}
