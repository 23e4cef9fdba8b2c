import * as z from "zod";
import type { E2bConfig } from "../../containers/config.js";
import { isImageAllowed } from "../../containers/options.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { setWarningHeader } from "../../http/warning-header.js";
import { plainText } from "../../protocol/common.js";
import { type ContainerOptions, environmentVariables } from "../../protocol/containers.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { parse } from "../../protocol/parse.js";
import type { Warning } from "../../protocol/warnings.js";
import { unlessAborted, withTimeout } from "../../util/signals.js";
import type { Call } from "../route.js";
import { CONTAINER_NAME, DEFAULT_USER } from "../sandboxes.js";
import { e2bWarnings } from "../warnings.js";
import { leftOut, refuseMemorySnapshot } from "./left-out.js";
import { networkRequest, toNetworkPolicy } from "./network.js";
import { findTemplate, unknownTemplate, withTemplateImages } from "./templates.js";

const DEFAULT_TIMEOUT_SECONDS = 300;
/** The SDKs give up on a request after a minute, and would not say why. */
const IMAGE_TIMEOUT_MS = 50_000;

export const timeoutSeconds = z.number().nonnegative().nullish();

const createRequest = z.object({
  templateID: plainText.max(512).default("base"),
  timeout: timeoutSeconds,
  metadata: z
    .record(plainText.max(256), plainText.max(4096))
    .refine((pairs) => Object.keys(pairs).length <= 64, "at most 64 keys are allowed")
    .nullish(),
  envVars: environmentVariables.nullish(),
  allow_internet_access: z.boolean().nullish(),
  network: networkRequest.nullish(),
  autoPause: z.boolean().nullish(),
  autoPauseMemory: z.boolean().nullish(),
  autoResume: z.object({ enabled: z.boolean().nullish() }).nullish(),
  volumeMounts: z.array(z.unknown()).nullish(),
  mcp: z.unknown().optional(),
  iam: z.unknown().optional(),
});

/** What a new sandbox and a fork both need. */
export interface NewSandbox {
  options: ContainerOptions & { image: string };
  e2b: Pick<E2bConfig, "template" | "autoResume" | "hasPublicPorts">;
  timeoutMs: number;
  warnings?: Warning[];
}

export function toTimeoutMs({ caller: { settings } }: Call, seconds: number | null | undefined): number {
  const max = settings.max_idle_minutes * 60;
  if ((seconds ?? 0) > max) throw errors.overLimit("timeout", `${max} seconds`, "max_idle_minutes");
  return Math.max(1, Math.round(1000 * (seconds ?? Math.min(DEFAULT_TIMEOUT_SECONDS, max))));
}

export async function createFromRequest(call: Call): Promise<RunningContainer> {
  const { deps, caller } = call;
  const body = parse(createRequest, call.request.body);
  if (body.volumeMounts?.length) throw leftOut("volumes");
  if (body.mcp) throw leftOut("MCP gateway");
  if (body.iam) throw leftOut("workload identities");
  if (body.autoPause && body.autoPauseMemory) refuseMemorySnapshot(call);

  const template = await findTemplate(deps, caller, body.templateID);
  if (!template) throw unknownTemplate(deps, body.templateID);
  const { allow_internet_access, network } = body;
  const { policy, warnings } = toNetworkPolicy({ ...network, allow_internet_access }, caller.settings);
  if (network?.allowPublicTraffic && !deps.settings.e2b_public_ports) warnings.push(e2bWarnings.portsNotPublic());

  return createSandbox(call, {
    options: {
      image: template.image,
      snapshot_id: template.snapshotId,
      env: body.envVars,
      metadata: body.metadata,
      network_policy: policy,
      on_idle: body.autoPause ? "park" : "expire",
    },
    e2b: {
      template: template.name,
      autoResume: body.autoResume?.enabled ?? false,
      hasPublicPorts: network?.allowPublicTraffic !== false,
    },
    timeoutMs: toTimeoutMs(call, body.timeout),
    warnings,
  });
}

export async function createSandbox(
  call: Call,
  { options, e2b, timeoutMs, warnings }: NewSandbox,
): Promise<RunningContainer> {
  const { deps, signal, response } = call;
  const caller = withTemplateImages(deps, call.caller);
  if (isImageAllowed(options.image, caller.settings)) await prepareImage(call, options.image);

  const container = await deps.containerFactory.create(
    caller,
    { ...options, name: CONTAINER_NAME, user: "oai" },
    { signal, extras: { userAlias: DEFAULT_USER, e2b: { ...e2b, keyIds: [caller.keyId], contexts: [] }, warnings } },
  );
  await container.endAfter(timeoutMs);
  setWarningHeader(response, container.config.warnings);
  return container;
}

function prepareImage({ deps, signal }: Call, image: string): Promise<unknown> {
  const message = `The image ${image} is still being built or pulled, which happens once. Try again in a minute.`;
  return unlessAborted(
    withTimeout(IMAGE_TIMEOUT_MS, deps.runtime.prepare(image), () => new ApiError(503, "not_ready", message)),
    signal,
  );
}
