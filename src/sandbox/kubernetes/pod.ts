import type { V1Container, V1OwnerReference, V1Pod } from "@kubernetes/client-node";
import { CONFIG_VARIABLE, type SupervisorConfig } from "../../channel/messages.js";
import { architectureOf, type Platform } from "../build-context.js";
import { type Capacity, HOME_DIR, type SandboxSpec, WORK_DIR } from "../runtime.js";
import {
  CHANNEL_SOCKET,
  capabilitiesFor,
  INSTALLATION_LABEL,
  inCleanNode,
  NODE_VARIABLES,
  nodeRunning,
  RUN_DIR,
  SANDBOX_LABEL,
  STATE_DIR,
  sandboxName,
  supervisorConfig,
  TOOLS_DIR,
  TOOLS_MOUNT,
  tool,
} from "../supervisor-setup.js";

export const CONTAINER = "sandbox";
/** The NetworkPolicy selects by it. */
const ROLE_LABEL = "dev.shellyard.role";

/** Marks a pod whose installation will not come back to remove it. */
export const THROWAWAY_LABEL = "dev.shellyard.throwaway";

const FILES_MOUNT = "/.shellyard/files";
/** A container that restarts gets a new file system. These are on the pod's volume, and stay. */
const KEPT = { data: WORK_DIR, home: HOME_DIR, tmp: "/tmp", state: STATE_DIR };
const ROOM_FOR_TOOLS = 256 << 20;
/** A pod's /dev/shm outlives a restart, so a full one must leave the supervisor enough memory to start. */
const SHARED_MEMORY_SHARE = 0.75;

export interface PodOptions {
  installationId: string;
  runtimeClass: string | undefined;
  requests: Capacity & { diskBytes: number };
  platform: Platform | undefined;
  isThrowaway: boolean;
}

export interface SandboxTemplate extends PodOptions {
  id: string;
  spec: SandboxSpec;
  image: string;
  toolsImage: string;
  /** EKS applies no NetworkPolicy to a pod without one. */
  owner: V1OwnerReference | undefined;
}

/** When the supervisor dies so does its container, which the kubelet starts again. */
export const RESTART_COMMAND = [...tool("sh"), "-c", "kill -9 -1"];

/** The first process has to reap orphans, which a shell does while it waits. */
const INIT_SCRIPT = `${[...tool("env"), "-i", ...NODE_VARIABLES].join(" ")} ${CONFIG_VARIABLE}="$${CONFIG_VARIABLE}" ${nodeRunning("supervisor.cjs").join(" ")} & wait $!`;

export function buildPod(template: SandboxTemplate): V1Pod {
  const { id, spec, image, toolsImage, requests } = template;
  const base = supervisorConfig(id, spec);
  const config: SupervisorConfig = { ...base, socket: CHANNEL_SOCKET, pod: { processes: spec.processes } };
  // The supervisor holds the disk limit. Eviction would lose the files, so it is only the last resort.
  const evictAtBytes = 2 * spec.diskBytes + ROOM_FOR_TOOLS;
  const quantities = ({ memoryBytes, cpus }: Capacity) => ({
    memory: String(memoryBytes),
    cpu: `${Math.ceil(cpus * 1000)}m`,
  });
  const container = (name: string, image: string, command: string[], capabilities: string[]): V1Container => ({
    name,
    image,
    // Kubernetes expands $(NAME) in a command, and reads $$ as $.
    command: command.map((word) => word.replaceAll("$", "$$$$")),
    // Without a registry, our image names would be looked up on Docker Hub, where they belong to somebody else.
    imagePullPolicy: image.startsWith("shellyard/") ? "Never" : "IfNotPresent",
    workingDir: "/",
    securityContext: {
      runAsUser: 0,
      runAsGroup: 0,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"], add: capabilities },
    },
    resources: {
      limits: { ...quantities(spec), "ephemeral-storage": String(evictAtBytes) },
      requests: {
        ...quantities({
          memoryBytes: Math.min(requests.memoryBytes, spec.memoryBytes),
          cpus: Math.min(requests.cpus, spec.cpus),
        }),
        "ephemeral-storage": String(Math.min(requests.diskBytes, evictAtBytes)),
      },
    },
  });
  const tools = { name: "tools", mountPath: TOOLS_MOUNT };
  const forSetup = [tools, { name: "files", mountPath: FILES_MOUNT }];

  const prepare = `rm -rf ${TOOLS_DIR} && cp -a /tools ${TOOLS_DIR} && cd ${FILES_MOUNT} && mkdir -p ${Object.keys(KEPT).join(" ")} && chmod 1777 tmp && chown ${base.uid}:${base.gid} data home`;
  const seed = [
    ...inCleanNode("pod-setup.cjs"),
    `${base.uid}:${base.gid}`,
    WORK_DIR,
    `${FILES_MOUNT}/data`,
    HOME_DIR,
    `${FILES_MOUNT}/home`,
  ];

  return {
    metadata: {
      name: sandboxName(id),
      ownerReferences: template.owner && [template.owner],
      labels: {
        [INSTALLATION_LABEL]: template.installationId,
        [SANDBOX_LABEL]: id,
        ...(template.isThrowaway && { [THROWAWAY_LABEL]: "true" }),
        [ROLE_LABEL]: spec.isOutsideNetworkPolicy ? "network-check" : "sandbox",
      },
      // A pod that an autoscaler evicts to free its node would lose its files.
      annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true" },
    },
    spec: {
      runtimeClassName: template.runtimeClass,
      nodeSelector: template.platform && { "kubernetes.io/arch": architectureOf(template.platform) },
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      hostname: "sandbox",
      // No name resolves, as in a container with no network.
      dnsPolicy: "None",
      dnsConfig: { nameservers: ["127.0.0.1"] },
      restartPolicy: "OnFailure",
      terminationGracePeriodSeconds: 0,
      securityContext: { seccompProfile: { type: "RuntimeDefault" } },
      volumes: [
        { name: "tools", emptyDir: {} },
        { name: "files", emptyDir: {} },
        { name: "run", emptyDir: { medium: "Memory" } },
        {
          name: "shm",
          emptyDir: { medium: "Memory", sizeLimit: String(Math.round(spec.memoryBytes * SHARED_MEMORY_SHARE)) },
        },
      ],
      initContainers: [
        {
          ...container("tools", toolsImage, ["sh", "-c", prepare], ["CHOWN"]),
          volumeMounts: forSetup,
          // This puts its log in the pod's status, where it can show that the image is for another processor.
          terminationMessagePolicy: "FallbackToLogsOnError",
        },
        // The volume would hide what an image has in those folders. Ours have nothing there.
        ...(spec.image.startsWith("shellyard/")
          ? []
          : [{ ...container("files", image, seed, ["CHOWN", "DAC_OVERRIDE", "FOWNER"]), volumeMounts: forSetup }]),
      ],
      containers: [
        {
          ...container(CONTAINER, image, [...tool("sh"), "-c", INIT_SCRIPT], capabilitiesFor(spec)),
          env: [{ name: CONFIG_VARIABLE, value: JSON.stringify(config) }],
          volumeMounts: [
            { ...tools, readOnly: true },
            { name: "run", mountPath: RUN_DIR },
            { name: "shm", mountPath: "/dev/shm" },
            ...Object.entries(KEPT).map(([subPath, mountPath]) => ({ name: "files", subPath, mountPath })),
          ],
        },
      ],
    },
  };
}
