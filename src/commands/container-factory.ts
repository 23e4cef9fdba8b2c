import type { Caller } from "../access/caller.js";
import type { ContainerConfig, PlannedContainer, ServiceConfig } from "../containers/config.js";
import { containerVariables } from "../containers/config.js";
import type { Containers } from "../containers/containers.js";
import type { ContainerInputs } from "../containers/files/container-inputs.js";
import { findUnknownPresets } from "../containers/network/network-config.js";
import { preferAlias, requestedService } from "../containers/options.js";
import type { RunningContainer } from "../containers/running-container.js";
import { formatSize } from "../protocol/common.js";
import type { CreateContainerRequest } from "../protocol/containers.js";
import { newId } from "../protocol/ids.js";
import type { LogWarning, Warning } from "../protocol/warnings.js";
import { warnings, warningsField } from "../protocol/warnings.js";
import type { Authorized } from "../sandbox/authorized.js";
import { PRESET_NAMES } from "../settings/domain-presets.js";
import type { Settings } from "../settings/schema.js";
import type { ContainerKey } from "../store/container-store.js";
import { toCommandLine } from "../util/shell-quote.js";
import type { AuthorizeOptions } from "./authorize.js";
import type { Gate } from "./gate.js";
import { requirePermit } from "./gate.js";
import { hasAllowList } from "./policy.js";
import { canChangeWhatRuns } from "./variables.js";

export interface ContainerFactoryDeps {
  containers: Containers;
  inputs: ContainerInputs;
  gate: Gate;
  logWarning: LogWarning;
}

export interface CreateOptions extends AuthorizeOptions {
  id?: string;
  /** Set for a container that a response makes for itself, with the key by which later ones find it, if any. */
  auto?: { key: ContainerKey | undefined };
  /** False to resolve while the sandbox is still starting, so that a first model call can overlap the start. */
  waitsUntilReady?: boolean;
  /** What a front end sets that no request can. */
  extras?: Pick<ContainerConfig, "userAlias" | "e2b" | "warnings">;
}

const MAX_PRESET_WARNINGS = 5;

/** The one way to create a container. It is in this folder because a container's service must pass the gate. */
export class ContainerFactory {
  constructor(private readonly deps: ContainerFactoryDeps) {}

  /** A failure leaves no container behind. */
  async create(caller: Caller, request: CreateContainerRequest, options: CreateOptions): Promise<RunningContainer> {
    const { containers, inputs, logWarning } = this.deps;
    const { id = newId("container"), signal, waitsUntilReady = true } = options;

    await inputs.check(caller.tenant, request);
    const config = preferAlias({
      ...(await containers.plan(caller, request, options.auto !== undefined)),
      ...options.extras,
    });
    const found = [...(config.warnings ?? []), ...findWarnings(caller.settings, config, requestedService(request))];
    const container = await this.add(
      caller,
      { id, config: { ...config, warnings: undefined, ...warningsField(found) } },
      request,
      options,
    );
    for (const each of found) logWarning(each, { container: id });

    try {
      await inputs.attachAll(container, request, signal);
      return waitsUntilReady ? await container.whenReady(signal, async () => container) : container;
    } catch (error) {
      await containers.delete(caller.tenant, id).catch(() => {});
      throw error;
    }
  }

  private async add(
    caller: Caller,
    planned: PlannedContainer,
    request: CreateContainerRequest,
    options: CreateOptions,
  ): Promise<RunningContainer> {
    const { containers, gate } = this.deps;
    const addContainer = (service?: Authorized<ServiceConfig>) =>
      containers.add(caller, { ...planned, config: { ...planned.config, service } }, request, {
        key: options.auto?.key,
        signal: options.signal,
      });

    const program = requestedService(request);
    if (!program) return addContainer();

    const asked = { kind: "service", program, author: "caller", via: "service", callId: newId("call") } as const;
    const permit = requirePermit(await gate.authorize(caller, planned, asked, options));
    // Once the container is added, a service that fails to start is reported to whoever uses the container.
    return new Promise((onAdded, reject) => gate.start(permit, { addContainer, onAdded }).result.catch(reject));
  }
}

export function findWarnings(
  settings: Settings,
  config: ContainerConfig,
  service: ServiceConfig | undefined,
): Warning[] {
  const found: Warning[] = [];
  const variable = Object.keys(containerVariables(config).sessionEnv).find(canChangeWhatRuns);
  if (variable && hasAllowList(settings)) found.push(warnings.allowListNotApplied(variable));
  if (Buffer.byteLength(toCommandLine(service?.command ?? [])) > settings.max_command_size)
    found.push(warnings.serviceCommandTooLong(formatSize(settings.max_command_size)));
  for (const name of findUnknownPresets(config.network, settings).slice(0, MAX_PRESET_WARNINGS))
    found.push(warnings.unknownPreset(name, PRESET_NAMES));
  return found;
}
