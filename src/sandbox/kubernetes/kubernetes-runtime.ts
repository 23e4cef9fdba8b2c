import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import type { Logger } from "pino";
import { errors } from "../../protocol/errors.js";
import { waitAtMost } from "../../util/signals.js";
import { buildContext, inRegistry } from "../build-context.js";
import { ChannelLost } from "../channel-errors.js";
import { parseImageName } from "../image-name.js";
import { type Connection, type Runtime, SandboxGone, type SandboxSpec } from "../runtime.js";
import { INSTALLATION_LABEL, RELAY_COMMAND, SANDBOX_LABEL, sandboxName, TOOLS_IMAGE } from "../supervisor-setup.js";
import type { Cluster } from "./cluster.js";
import { answered } from "./exec-stream.js";
import { findLoweredLimits } from "./lowered-limits.js";
import { buildPod, CONTAINER, type PodOptions, RESTART_COMMAND, THROWAWAY_LABEL } from "./pod.js";
import { readPodState } from "./pod-state.js";

export interface KubernetesOptions extends PodOptions {
  /** Where `shellyard/*` images have been pushed. */
  registry: string | undefined;
  startTimeoutMs: number;
  log: Logger;
}

const MIN_POLL_MS = 150;
const MAX_POLL_MS = 2000;
const EXEC_RETRY_MS = 500;
const TIDY_EVERY_MS = 600_000;

const NO_OWNER =
  "Pods have no owner, since the Role cannot read their namespace, and EKS applies no NetworkPolicy to such pods. Add the rule for namespaces from deploy/kubernetes/rbac.yaml.";

/** A pod for each sandbox. A pod's stdout is logged, so the channel is an exec of a relay to the supervisor's socket. */
export class KubernetesRuntime implements Runtime {
  readonly kind = "kubernetes";
  private tidiedAt = 0;
  private readonly differences = new Set<string>();
  private readonly references = new Map<string, string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly options: KubernetesOptions,
  ) {}

  /**
   * Reports no limits. Capacity is the scheduler's business, and reading nodes would need rights to the whole cluster.
   */
  async describe() {
    await this.cluster.check();
    const description = `Kubernetes at ${this.cluster.url}, namespace ${this.cluster.namespace}`;
    return {
      description,
      memoryBytes: Number.POSITIVE_INFINITY,
      cpus: Number.POSITIVE_INFINITY,
      differences: [...this.differences],
    };
  }

  /**
   * Nodes pull images themselves. The server cannot see what a tag stands for, so it assumes that it stays the same
   * until a restart.
   */
  async prepare(image: string): Promise<string> {
    return this.referenceTo(image) + (image.startsWith("shellyard/") ? "" : ` at ${performance.timeOrigin}`);
  }

  async create(id: string, spec: SandboxSpec): Promise<void> {
    const images = { image: this.referenceTo(spec.image), toolsImage: this.referenceTo(TOOLS_IMAGE) };
    const owner = await this.cluster.findOwner();
    const pod = buildPod({ ...this.options, ...images, id, spec, owner });
    const admitted = await this.cluster.create(pod);
    if (!owner) this.noteDifference(NO_OWNER);
    for (const text of admitted ? findLoweredLimits(pod, admitted) : []) this.noteDifference(text);
    await this.running(id).catch((error) => {
      throw error instanceof SandboxGone ? errors.sandboxFailed(`it ${error.message}.`) : error;
    });
  }

  async canResize(): Promise<boolean> {
    return false;
  }

  async resize(): Promise<void> {
    throw errors.sandboxFailed("a pod keeps the limits that it started with.");
  }

  /** A pod's status lags, so an exec can meet a container that has just stopped. It then waits for the next one. */
  async connect(id: string): Promise<Connection> {
    for (const giveUpAt = Date.now() + this.options.startTimeoutMs; ; await sleep(EXEC_RETRY_MS)) {
      await this.running(id);
      try {
        return { stdio: await answered(await this.cluster.exec(sandboxName(id), CONTAINER, RELAY_COMMAND)) };
      } catch (error) {
        if (!(error instanceof ChannelLost)) throw error;
        if (Date.now() > giveUpAt) throw errors.sandboxFailed(`${error.message}. Check its node.`);
      }
    }
  }

  async repair(id: string): Promise<void> {
    await this.running(id);
    const stdio = await this.cluster.exec(sandboxName(id), CONTAINER, RESTART_COMMAND);
    await waitAtMost(finished(stdio.resume(), { writable: false }).catch(() => {}));
    stdio.destroy();
  }

  remove(id: string): Promise<void> {
    return this.cluster.remove(sandboxName(id));
  }

  async list(): Promise<string[]> {
    await this.removeFinishedThrowaways();
    return this.cluster.labels(`${INSTALLATION_LABEL}=${this.options.installationId}`, SANDBOX_LABEL);
  }

  async addressOf(id: string): Promise<string> {
    return (await this.running(id)).status?.podIP ?? "";
  }

  private noteDifference(text: string): void {
    if (!this.differences.has(text)) this.options.log.warn(text);
    this.differences.add(text);
  }

  /** A pod cannot remove itself, as a throwaway Docker container does. */
  private async removeFinishedThrowaways(): Promise<void> {
    if (Date.now() - this.tidiedAt < TIDY_EVERY_MS) return;
    this.tidiedAt = Date.now();
    for (const id of await this.cluster.labels(THROWAWAY_LABEL, SANDBOX_LABEL, "status.phase=Succeeded"))
      await this.remove(id);
  }

  private async running(id: string): Promise<V1Pod> {
    for (const startedAt = Date.now(); ; ) {
      const pod = await this.cluster.find(sandboxName(id));
      const state = readPodState(pod);
      if (state.type === "running") return pod as V1Pod;
      if (state.type === "gone") throw new SandboxGone(state.fate);
      const waitedMs = Date.now() - startedAt;
      if (state.type === "failed" || waitedMs > this.options.startTimeoutMs) throw state.error;
      await sleep(Math.min(Math.max(MIN_POLL_MS, waitedMs / 10), MAX_POLL_MS));
    }
  }

  private referenceTo(image: string): string {
    parseImageName(image);
    if (!image.startsWith("shellyard/")) return image;
    const tag = this.references.get(image) ?? buildContext(image, this.options.platform)?.tag;
    if (!tag) throw errors.unknownOwnImage(image);
    this.references.set(image, tag);
    return inRegistry(this.options.registry, tag);
  }
}
