import { isDeepStrictEqual } from "node:util";
import type { Authority } from "../../egress/authority.js";
import type { Dialer } from "../../egress/dialer.js";
import { EgressProxy, type Grant } from "../../egress/proxy.js";
import { type NetworkPolicy, REFUSAL_NOTE } from "../../protocol/containers.js";
import { ALL_DOMAINS, type DomainRule, parseRule, parseRules } from "../../protocol/domains.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { Settings } from "../../settings/schema.js";
import type { TurnLog } from "../../turn-log/writer.js";
import { forwardAbort } from "../../util/signals.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { keepAccepting } from "./keep-accepting.js";
import { type NetworkConfig, resolveNetwork } from "./network-config.js";

export interface NetworkDeps {
  dialer: Dialer;
  authority: Authority;
  turnLog: TurnLog;
  /** Keeps values out of logs, until the function that it returns is called. */
  learnSecrets(tenant: string, values: string[]): () => void;
}

type Allowlist = Extract<NetworkConfig, { type: "allowlist" }>;

const MAX_LISTED_REFUSALS = 100;
const MAX_LOGGED_REFUSALS_A_MINUTE = 120;

export const secretValues = (policy: NetworkPolicy | null | undefined): string[] =>
  policy?.type === "allowlist" ? (policy.domain_secrets ?? []).map(({ value }) => value) : [];

/** Connects each container that has an allowlist to the proxy. Secrets' values live here, in memory, and nowhere else. */
export class Networks {
  private readonly proxy: EgressProxy;
  private readonly attached = new WeakMap<RunningContainer, { values: string[]; stop(): void }>();

  constructor(private readonly deps: NetworkDeps) {
    this.proxy = new EgressProxy(deps.dialer, deps.authority);
  }

  secretsOf(container: RunningContainer): string[] {
    return this.attached.get(container)?.values ?? [];
  }

  /** Applies the container's stored network policy. `values` are those of its secrets, if they are known. */
  attach(container: RunningContainer, values: string[] = []): void {
    this.attached.get(container)?.stop();
    this.attached.delete(container);
    const { network } = container.config;
    if (network.type === "disabled") return;

    const serving = new AbortController();
    const cleanUps = [forwardAbort(container.ended, serving), this.deps.learnSecrets(container.tenant, values)];
    serving.signal.addEventListener("abort", () => {
      for (const cleanUp of cleanUps) cleanUp();
    });
    this.attached.set(container, { values, stop: () => serving.abort() });
    container[SANDBOX].addSetupStep("trust", (sandbox) => this.installTrust(sandbox, network));
    const grant = this.grantFor(container, network, values);
    void keepAccepting(container, "proxy", (socket) => this.proxy.serve(socket, grant), serving.signal);
  }

  /** A change closes the container's open connections, since they were checked against the old policy. */
  async change(container: RunningContainer, policy: NetworkPolicy, settings: Settings): Promise<void> {
    const { config } = container;
    const network = resolveNetwork(policy, settings, config.network);
    if (isDeepStrictEqual([network, secretValues(policy)], [config.network, this.secretsOf(container)])) return;
    const saved = container.updateConfig({ network });
    this.attach(container, secretValues(policy));
    await saved;
  }

  private async installTrust(sandbox: Sandbox, { secrets }: Allowlist): Promise<void> {
    const { authority, dialer } = this.deps;
    await sandbox.trust([secrets.length > 0 ? await authority.certificate() : "", dialer.extraCertificates].join("\n"));
  }

  private grantFor(container: RunningContainer, { domains, secrets }: Allowlist, values: string[]): Grant {
    const log = this.deps.turnLog.for({ tenant: container.tenant, session: container.id });
    const logged = { minute: 0, count: 0 };
    return {
      rules: parseRules(domains),
      allowsAllPublic: domains.includes(ALL_DOMAINS),
      secrets: secrets.map(({ domain, ...secret }, index) => ({
        ...secret,
        rule: parseRule(domain) as DomainRule,
        value: values[index],
      })),
      onRefusal(refusal) {
        const { host: domain, reason } = refusal;
        if (container.refusals.size < MAX_LISTED_REFUSALS) container.refusals.set(domain, refusal);
        // Most programs hide the proxy's answer behind an error of their own.
        container.addNote(`${REFUSAL_NOTE} ${reason}`);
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
