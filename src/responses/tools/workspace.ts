import type { Caller } from "../../access/caller.js";
import { assertSameOptions } from "../../containers/config.js";
import type { RunningContainer } from "../../containers/running-container.js";
import type { ContainerOptions } from "../../protocol/containers.js";
import { errors } from "../../protocol/errors.js";
import type { RequestedTool } from "../../protocol/tools.js";
import type { ResponseDeps } from "../deps.js";

/** The container in which a response's tools run. */
export interface Workspace {
  container: RunningContainer;
  /** Whether it was made for this request. */
  isNew: boolean;
  /** Whether it stands in for an earlier one that is gone. */
  isReplacement: boolean;
}

/** What the tools of one request ask for together: a container's id, options for an automatic container, or both. */
interface ContainerRequest {
  id: string | undefined;
  options: ContainerOptions;
}

/** Returns the id of the container that a tool names, or the options for an automatic one. */
export function requestedContainer(tool: RequestedTool): string | ContainerOptions | undefined {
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
  const given = all.flatMap((options) => Object.entries(options).filter(([, value]) => value !== null));
  const options: ContainerOptions = {
    ...Object.fromEntries(given),
    file_ids: [...new Set(all.flatMap(({ file_ids }) => file_ids ?? []))],
    skills: all.flatMap(({ skills }) => skills ?? []),
  };
  return { id, options };
}

/** Finds the container that a request continues in, or creates one, and gives it the request's files and skills. */
export async function openWorkspace(
  { containers, containerFactory, inputs, networks }: ResponseDeps,
  caller: Caller,
  { id, options }: ContainerRequest,
  lastContainerId: string | null,
  signal: AbortSignal,
): Promise<Workspace> {
  const { tenant } = caller;
  const container = id
    ? await containers.open(tenant, id)
    : lastContainerId && (await containers.findRunning(tenant, lastContainerId));

  if (!container) {
    const created = await containerFactory.create(
      caller,
      { ...options, name: "auto" },
      { signal, waitsUntilReady: false },
    );
    return { container: created, isNew: true, isReplacement: lastContainerId !== null };
  }
  assertSameOptions(options, container.id, container.config);
  if (options.network_policy) await networks.change(container, options.network_policy, caller.settings);
  await inputs.attachAll(container, options, signal);
  return { container, isNew: false, isReplacement: false };
}
