import { onIdleOf, storedConfig } from "../../containers/config.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { ALL_DOMAINS, parseTarget } from "../../protocol/domains.js";
import { previewOrigin } from "../../protocol/previews.js";
import type { Call } from "../route.js";
import { ENVD_VERSION, e2bOf, type SandboxRow, toSandboxId } from "../sandboxes.js";
import { ALL_TRAFFIC } from "./network.js";

const MIB = 1 << 20;

/** Without a `domain`, an SDK would send its tokens to E2B's own. With this one, `getHost` names a preview. */
const identify = ({ deps, request }: Call, containerId: string, template: string) => ({
  sandboxID: toSandboxId(containerId),
  templateID: template,
  alias: template,
  clientID: "shellyard",
  envdVersion: ENVD_VERSION,
  domain: previewOrigin(deps.settings.preview_domain, parseTarget(request.headers.host ?? "", 80)?.port ?? 80).host,
});

/** What an SDK needs in order to use a sandbox. */
export const toConnection = (call: Call, container: RunningContainer) => ({
  ...identify(call, container.id, e2bOf(container).template),
  envdAccessToken: call.deps.tokens.issue("commands", container.id, call.caller.keyId),
  trafficAccessToken: call.deps.tokens.issue("ports", container.id, call.caller.keyId),
});

export function toInfo(call: Call, row: SandboxRow) {
  const config = storedConfig(row);
  const { spec, network, deadline = row.expires_at } = config;
  const domains = network.type === "allowlist" ? network.domains : [];
  const hasInternet = domains.includes(ALL_DOMAINS);
  const isPaused = row.status === "parked";
  return {
    ...identify(call, row.id, row.e2b.template),
    state: isPaused ? "paused" : "running",
    startedAt: new Date(row.created_at),
    endAt: new Date(isPaused ? row.last_active_at : deadline),
    expiresAt: new Date(row.expires_at),
    pausedRetentionSeconds: null,
    cpuCount: Math.ceil(spec.cpus),
    memoryMB: Math.round(spec.memoryBytes / MIB),
    diskSizeMB: Math.round(spec.diskBytes / MIB),
    metadata: Object.fromEntries(JSON.parse(row.metadata)),
    volumeMounts: [],
    allowInternetAccess: hasInternet,
    network: {
      allowOut: domains.filter((domain) => domain !== ALL_DOMAINS),
      denyOut: hasInternet ? [] : [ALL_TRAFFIC],
      allowPublicTraffic: row.e2b.hasPublicPorts && call.deps.settings.e2b_public_ports,
    },
    lifecycle: { onTimeout: onIdleOf(config) === "park" ? "pause" : "kill", autoResume: row.e2b.autoResume },
  };
}
