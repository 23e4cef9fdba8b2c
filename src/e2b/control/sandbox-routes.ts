import * as z from "zod";
import { setWarningHeader } from "../../http/warning-header.js";
import { ApiError } from "../../protocol/errors.js";
import { parse } from "../../protocol/parse.js";
import type { Call, ControlRoute } from "../route.js";
import { e2bOf, findSandbox, openSandbox, updateE2b } from "../sandboxes.js";
import { createFromRequest, timeoutSeconds, toTimeoutMs } from "./create.js";
import { refuseMemorySnapshot } from "./left-out.js";
import { listSandboxes } from "./list.js";
import { readMetrics } from "./metrics.js";
import { NETWORK_WARNINGS, networkRequest, toNetworkPolicy } from "./network.js";
import { toConnection, toInfo } from "./present.js";

const ONE = "/sandboxes/:sandboxID";
const MAX_KEYS = 20;

const timeoutRequest = z.object({ timeout: timeoutSeconds });
const pauseRequest = z.object({ memory: z.boolean().nullish() });

export const SANDBOX_ROUTES: ControlRoute[] = [
  {
    method: "post",
    paths: ["/v2/sandboxes", "/sandboxes"],
    handle: async (call) => [201, toConnection(call, await createFromRequest(call))],
  },
  { method: "get", paths: ["/v2/sandboxes", "/sandboxes"], handle: async (call) => [200, await listSandboxes(call)] },
  { method: "get", paths: [ONE], handle: async (call) => [200, toInfo(call, await find(call))] },
  { method: "get", paths: [`${ONE}/metrics`], handle: async (call) => [200, await readMetrics(call)] },
  { method: "post", paths: [`/v2${ONE}/connect`, `${ONE}/connect`], handle: connect },
  { method: "post", paths: [`${ONE}/resume`], handle: async (call) => [201, (await connect(call))[1]] },
  { method: "post", paths: [`${ONE}/timeout`], storesNothingNew: true, handle: setTimeLeft },
  { method: "post", paths: [`${ONE}/pause`], handle: pause },
  { method: "put", paths: [`${ONE}/network`], handle: changeNetwork },
  { method: "delete", paths: [ONE], handle: kill },
];

const find = ({ deps, caller, containerId }: Call) => findSandbox(deps, caller, containerId);
const open = ({ deps, caller, containerId, signal }: Call) => openSandbox(deps, caller, containerId, signal);

/** Resumes a paused sandbox. A running one never loses time by it. */
async function connect(call: Call): Promise<[number, object]> {
  const { deps, caller, containerId, request, signal } = call;
  const timeoutMs = toTimeoutMs(call, parse(timeoutRequest, request.body).timeout);
  const wasPaused = (await find(call)).status === "parked";
  const container = await deps.containers.open(caller, containerId, signal);
  if (wasPaused || Date.now() + timeoutMs > (container.config.deadline ?? 0)) await container.endAfter(timeoutMs);

  const [creator = caller.keyId, ...others] = e2bOf(container).keyIds;
  if (![creator, ...others].includes(caller.keyId))
    await updateE2b(container, { keyIds: [creator, ...others.slice(-MAX_KEYS), caller.keyId] });
  return [wasPaused ? 201 : 200, toConnection(call, container)];
}

async function setTimeLeft(call: Call): Promise<[number]> {
  const timeoutMs = toTimeoutMs(call, parse(timeoutRequest, call.request.body).timeout);
  await (await open(call)).endAfter(timeoutMs);
  return [204];
}

async function pause(call: Call): Promise<[number]> {
  const { deps, caller, containerId, request } = call;
  if (parse(pauseRequest, request.body).memory) refuseMemorySnapshot(call);
  if ((await find(call)).status === "parked")
    throw new ApiError(409, "container_parked", "The sandbox is paused already.");
  await deps.containers.park(caller.tenant, containerId, { evenIfInUse: true }).catch((error) => {
    // The SDKs take any 409 to mean that it was paused already.
    throw error instanceof ApiError && error.status === 409 ? new ApiError(400, error.code, error.message) : error;
  });
  return [204];
}

async function changeNetwork(call: Call): Promise<[number]> {
  const { deps, caller, request, response, signal } = call;
  const { policy, warnings } = toNetworkPolicy(parse(networkRequest, request.body), caller.settings);
  const { id } = await open(call);
  const { container } = await deps.containerChanger.change(caller, id, { network_policy: policy }, signal);
  const others = container.config.warnings?.filter(({ code }) => !NETWORK_WARNINGS.includes(code)) ?? [];
  await container.updateConfig({ warnings: [...others, ...warnings] });
  for (const warning of warnings) deps.logWarning(warning, { container: id });
  setWarningHeader(response, warnings);
  return [204];
}

async function kill(call: Call): Promise<[number]> {
  await call.deps.containers.delete(call.caller.tenant, (await find(call)).id);
  return [204];
}
