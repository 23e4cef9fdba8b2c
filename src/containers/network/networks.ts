import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Authority } from "../../egress/authority.js";
import type { Dialer } from "../../egress/dialer.js";
import { EgressProxy, type Grant } from "../../egress/proxy.js";
import type { NetworkPolicy } from "../../protocol/containers.js";
import { type DomainRule, parseRule, parseRules } from "../../protocol/domains.js";
import { SandboxGone } from "../../sandbox/runtime.js";
import type { Settings } from "../../settings/schema.js";
import type { TurnLog } from "../../turn-log/writer.js";
import type { RunningContainer } from "../running-container.js";
import { type NetworkConfig, resolveNetwork } from "./network-config.js";

export interface NetworkDeps {
  dialer: Dialer;
  authority: Authority;
  turnLog: TurnLog;
  /** Keeps values out of logs, until the function that it returns is called. */
  learnSecrets(tenant: string, values: string[]): () => void;
}

type Allowlist = Extract<NetworkConfig, { type: "allowlist" }>;

const RECONNECT_PAUSE_MS = 500;
const MAX_LOGGED_REFUSALS_A_MINUTE = 120;

const secretValues = (policy: NetworkPolicy | null | undefined): string[] =>
  policy?.type === "allowlist" ? (policy.domain_secrets ?? []).map(({ value }) => value) : [];

/** Connects each container that has an allowlist to the proxy. Secrets' values live here, in memory, and nowhere else. */
export class Networks {
  private readonly proxy: EgressProxy;
  private readonly attached = new WeakMap<RunningContainer, { values: string[]; stop(): void }>();

  constructor(private readonly deps: NetworkDeps) {
    this.proxy = new EgressProxy(deps.dialer, deps.authority);
  }

  /** Puts the session's stored policy into force. `policy` is the request that it came from, with the secrets' values. */
  attach(container: RunningContainer, policy?: NetworkPolicy | null): void {
    this.attached.get(container)?.stop();
    this.attached.delete(container);
    const { network } = container.config;
    if (network.type === "disabled") return;

    const values = secretValues(policy);
    const serving = new AbortController();
    const cleanUps = [container.abortOnEnd(serving), this.deps.learnSecrets(container.row.tenant, values)];
    serving.signal.addEventListener("abort", () => {
      for (const cleanUp of cleanUps) cleanUp();
    });
    this.attached.set(container, { values, stop: () => serving.abort() });
    container.prepareWith("trust", () => this.installTrust(container, network));
    void this.serve(container, this.grantFor(container, network, values), serving.signal);
  }

  /** A change closes the container's open connections, since they were checked against the old policy. */
  async change(container: RunningContainer, policy: NetworkPolicy, settings: Settings): Promise<void> {
    const { config } = container;
    const network = resolveNetwork(policy, settings, config.network);
    if (
      isDeepStrictEqual([network, secretValues(policy)], [config.network, this.attached.get(container)?.values ?? []])
    )
      return;
    config.network = network;
    this.attach(container, policy);
    await container.saveConfig();
  }

  private async installTrust({ claim }: RunningContainer, { secrets }: Allowlist): Promise<void> {
    const { authority, dialer } = this.deps;
    await claim.sandbox.trust(
      [secrets.length > 0 ? await authority.certificate() : "", dialer.extraCertificates].join("\n"),
    );
  }

  private async serve({ claim }: RunningContainer, grant: Grant, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await claim.started;
        await claim.sandbox.acceptConnections((socket) => this.proxy.serve(socket, grant), signal);
      } catch (error) {
        if (error instanceof SandboxGone) return;
      }
      await sleep(RECONNECT_PAUSE_MS, undefined, { ref: false });
    }
  }

  private grantFor({ id, row }: RunningContainer, { domains, secrets }: Allowlist, values: string[]): Grant {
    const log = this.deps.turnLog.for({ tenant: row.tenant, session: id });
    const logged = { minute: 0, count: 0 };
    return {
      rules: parseRules(domains),
      secrets: secrets.map(({ domain, ...secret }, index) => ({
        ...secret,
        rule: parseRule(domain) as DomainRule,
        value: values[index],
      })),
      onRefusal(domain, reason) {
        const minute = Math.floor(Date.now() / 60_000);
        if (minute !== logged.minute) Object.assign(logged, { minute, count: 0 });
        try {
          if (++logged.count <= MAX_LOGGED_REFUSALS_A_MINUTE) log({ type: "network_refusal", domain, reason });
        } catch {
          // The refusal stands, whether or not the disk has room for its record.
        }
      },
    };
  }
}
