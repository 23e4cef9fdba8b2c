import type { Caller } from "../../access/caller.js";
import { assertSameOptions } from "../../containers/config.js";
import type { Session } from "../../containers/running-container.js";
import type { ContainerOptions } from "../../protocol/containers.js";
import { errors } from "../../protocol/errors.js";
import type { RequestedTool } from "../../protocol/tools.js";
import type { ResponseServices } from "../deps.js";

/** The container in which a response's tools run. */
export interface Workspace {
  session: Session;
  /** Whether it was made for this request. */
  isNew: boolean;
  /** Whether it stands in for an earlier one that is gone. */
  isReplacement: boolean;
}

/** A container's id, or the options for an automatic one. */
export function containerWish(tool: RequestedTool): string | ContainerOptions | undefined {
  if (tool.type === "code_interpreter") return tool.container ?? {};
  if (tool.type !== "shell" || !tool.environment || tool.environment.type === "local") return undefined;
  return tool.environment.type === "container_reference" ? tool.environment.container_id : tool.environment;
}

/** All of a request's tools share one container: the one named, or the one last used, or a new one. */
export function combineWishes(
  tools: RequestedTool[],
): { id: string | undefined; options: ContainerOptions } | undefined {
  const wishes = tools.flatMap((tool) => containerWish(tool) ?? []);
  if (wishes.length === 0) return undefined;
  const [id, ...otherIds] = new Set(wishes.filter((wish) => typeof wish === "string"));
  if (otherIds.length > 0) throw errors.unsupported("tools", "The tools of one request must use the same container.");

  const all = wishes.filter((wish) => typeof wish !== "string");
  const given = all.flatMap((options) => Object.entries(options).filter(([, value]) => value !== null));
  const options: ContainerOptions = {
    ...Object.fromEntries(given),
    file_ids: [...new Set(all.flatMap(({ file_ids }) => file_ids ?? []))],
    skills: all.flatMap(({ skills }) => skills ?? []),
  };
  return { id, options };
}

export async function findWorkspace(
  { containers, provisions, networks }: ResponseServices,
  caller: Caller,
  { id, options }: { id: string | undefined; options: ContainerOptions },
  lastContainerId: string | null,
  signal: AbortSignal,
): Promise<Workspace> {
  const { tenant } = caller;
  const session = id
    ? await containers.open(tenant, id)
    : lastContainerId && (await containers.findRunning(tenant, lastContainerId));
  if (session) {
    assertSameOptions(options, session.id, session.config);
    if (options.network_policy) await networks.change(session, options.network_policy, caller.settings);
    return { session, isNew: false, isReplacement: false };
  }
  await provisions.check(tenant, options);
  const created = await containers.create(caller, { ...options, name: "auto" }, signal);
  return { session: created, isNew: true, isReplacement: lastContainerId !== null };
}
