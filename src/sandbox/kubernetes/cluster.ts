import { once } from "node:events";
import type { RequestOptions } from "node:https";
import type { Duplex } from "node:stream";
import { ApiException, CoreV1Api, setHeaderOptions, type V1OwnerReference, type V1Pod } from "@kubernetes/client-node";
import { WebSocket } from "ws";
import { ApiError, errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { withTimeout } from "../../util/signals.js";
import { ChannelLost } from "../channel-errors.js";
import { NamespaceQuotaError } from "../runtime.js";
import { isTransient, KeepAliveConfig, readStatus, withRetries } from "./api-calls.js";
import { openStdio } from "./exec-stream.js";

const CALL_TIMEOUT_MS = 30_000;
const PODS_PER_PAGE = 2000;
const ONLY_METADATA = setHeaderOptions("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");

/** The pods of one namespace, which is all that Shellyard needs the right to. */
export class Cluster {
  readonly url: string;
  private readonly config = new KeepAliveConfig();
  private readonly api: CoreV1Api;

  /** Without a file it finds the cluster as kubectl does, or else uses the pod's service account. */
  constructor(
    readonly namespace: string,
    kubeconfig: string | undefined,
  ) {
    try {
      if (kubeconfig) this.config.loadFromFile(kubeconfig);
      else this.config.loadFromDefault();
    } catch (error) {
      // The parser's later lines quote the file, which holds credentials.
      const [reason] = messageOf(error).split("\n");
      throw new Error(
        `${kubeconfig ?? "The kubeconfig"} cannot be read (${reason}). Mend it, or name another with the setting kubeconfig.`,
      );
    }
    this.url = this.config.getCurrentCluster()?.server ?? "";
    this.api = this.config.makeApiClient(CoreV1Api);
  }

  async check(): Promise<void> {
    await this.call(() => this.api.listNamespacedPod({ namespace: this.namespace, limit: 1 }, ONLY_METADATA));
  }

  /** Resolves with the pod as the cluster admitted it, or with nothing if an attempt that lost its answer had made it. */
  create(body: V1Pod): Promise<V1Pod | undefined> {
    return this.call(() => this.api.createNamespacedPod({ namespace: this.namespace, body }).catch(unlessExisting));
  }

  /**
   * Returns the namespace as an owner for a pod, unless the Role cannot read it. Ask anew for each pod, because
   * Kubernetes would delete one that named the id of an earlier namespace of the same name.
   */
  async findOwner(): Promise<V1OwnerReference | undefined> {
    const name = this.namespace;
    const namespace = await this.call(() => this.api.readNamespace({ name }).catch(unless(403, 404)));
    const uid = namespace?.metadata?.uid;
    return uid ? { apiVersion: "v1", kind: "Namespace", name, uid } : undefined;
  }

  find(name: string): Promise<V1Pod | undefined> {
    return this.call(() => this.api.readNamespacedPod({ namespace: this.namespace, name }).catch(unless(404)));
  }

  async remove(name: string): Promise<void> {
    await this.call(() => this.api.deleteNamespacedPod({ namespace: this.namespace, name }).catch(unless(404)));
  }

  /** One label's value on each pod that matches, but for those that are being deleted. */
  async labels(labelSelector: string, label: string, fieldSelector?: string): Promise<string[]> {
    const values: string[] = [];
    let _continue: string | undefined;
    do {
      const request = { namespace: this.namespace, labelSelector, fieldSelector, limit: PODS_PER_PAGE, _continue };
      const page = await this.call(() => this.api.listNamespacedPod(request, ONLY_METADATA));
      values.push(
        ...(page.items ?? []).flatMap(
          ({ metadata }) => (!metadata?.deletionTimestamp && metadata?.labels?.[label]) || [],
        ),
      );
      _continue = page.metadata?._continue;
    } while (_continue);
    return values;
  }

  /** The client's own `Exec` has no back-pressure. */
  async exec(name: string, container: string, command: string[]): Promise<Duplex> {
    const query = new URLSearchParams({ container, stdin: "true", stdout: "true" });
    for (const word of command) query.append("command", word);
    const options: RequestOptions = {};
    await this.config.applyToHTTPSOptions(options);
    const url = `${this.url.replace(/^http|\/$/g, (part) => (part === "/" ? "" : "ws"))}/api/v1/namespaces/${this.namespace}/pods/${name}/exec?${query}`;
    const socket = new WebSocket(url, "v4.channel.k8s.io", {
      ...options,
      handshakeTimeout: CALL_TIMEOUT_MS,
      perMessageDeflate: false,
    } as object);
    const stdio = openStdio(socket);
    await once(socket, "open").catch((error) => {
      const status = Number(/response: (\d+)/.exec(messageOf(error))?.[1]);
      if (status === 401 || status === 403)
        throw errors.clusterRefused(`exec in the namespace ${this.namespace} is forbidden`);
      // Any other answer is of a container that has just stopped, or of its node.
      throw status
        ? new ChannelLost(`Kubernetes answered ${status} to an exec in its pod`)
        : errors.clusterUnavailable(this.url, error);
    });
    return stdio;
  }

  /** Bounds a call and its retries, and puts its failure into words. */
  private async call<Result>(attempt: () => Promise<Result>): Promise<Result> {
    try {
      const work = withRetries(attempt, Date.now() + CALL_TIMEOUT_MS);
      return await withTimeout(CALL_TIMEOUT_MS, work, () => errors.clusterUnavailable(this.url, "timed out"));
    } catch (error) {
      if (error instanceof ApiError) throw error;
      if (!(error instanceof ApiException)) throw errors.clusterUnavailable(this.url, error);
      const { message } = readStatus(error);
      // Kubernetes answers 403 both to a missing right and to a full quota, and only its message tells which.
      if (error.code === 403 && message.includes("exceeded quota")) throw new NamespaceQuotaError(message);
      throw isTransient(error) ? errors.clusterUnavailable(this.url, message) : errors.clusterRefused(message);
    }
  }
}

/** For `.catch`: these answers mean that there is nothing to be had. */
function unless(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof ApiException && statuses.includes(error.code))) throw error;
  };
}

function unlessExisting(error: unknown): undefined {
  if (!(error instanceof ApiException && readStatus(error).reason === "AlreadyExists")) throw error;
}
