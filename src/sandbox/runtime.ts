import type { Server } from "node:net";
import type { Duplex } from "node:stream";
import { ApiError, errors } from "../protocol/errors.js";

/** What is fixed when a sandbox starts. All else is bound when it is claimed. */
export interface SandboxSpec {
  image: string;
  memoryBytes: number;
  cpus: number;
  processes: number;
  diskBytes: number;
  /** Whether commands run as root. They can then interfere with the supervisor. */
  root: boolean;
  /** The commands' user, where it is neither root nor the default. */
  uid?: number;
  gid?: number;
  /** A user that only the image knows, or `image` for its USER. */
  userName?: string;
  /** Set if the default user stands in where the image has none of that name. */
  isUserOptional?: boolean;
  /** Whether the service, a named user or a single command may be root, with what root mode grants. */
  rootService?: boolean;
  /** Leaves a pod outside the NetworkPolicy. Only the check of that policy sets it. */
  isOutsideNetworkPolicy?: boolean;
}

export interface Capacity {
  memoryBytes: number;
  cpus: number;
}

export interface RuntimeDescription extends Capacity {
  description: string;
  /** What an operator should know of this engine, a sentence for each thing. */
  differences?: string[];
}

export interface Stopping {
  /** Resolves with the bytes that the sandbox has written on top of its image. */
  measure(id: string): Promise<number>;
  stop(id: string): Promise<void>;
  /** Whether a sandbox that is stopped can be given other memory and CPUs. */
  canResizeStopped(): Promise<boolean>;
}

/** The ways to a supervisor. The handshake chooses one. */
export interface Connection {
  stdio: Duplex;
  direct?: DirectOffer | undefined;
}

/** A socket of this machine to which the supervisor may connect. */
export interface DirectOffer {
  listener: Server;
  /** Called when the supervisor has answered, there or on its stdio. */
  onAnswer(isAccepted: boolean): void;
}

/** The interface to whatever runs the sandboxes. A runtime sees only those of its own installation. */
export interface Runtime {
  readonly kind: "docker" | "kubernetes" | "local";
  /** Only where there is no sandbox: the folder on this machine in which commands start. */
  readonly hostDir?: string;
  /** Only where a sandbox that stops keeps its files, and starts again on `connect`. */
  readonly stopping?: Stopping | undefined;
  /** Names the engine for people, and tells what it has. */
  describe(): Promise<RuntimeDescription>;
  /** Makes the image ready to start, which can take minutes the first time. Resolves with an id of its content. */
  prepare(image: string): Promise<string>;
  create(id: string, spec: SandboxSpec): Promise<void>;
  /** Whether a sandbox's memory and CPUs can be changed once it has started. */
  canResize(): Promise<boolean>;
  resize(id: string, size: Capacity): Promise<void>;
  /** Opens the supervisor's stdio, starting the sandbox if it is stopped. Throws `SandboxGone` if it is no more. */
  connect(id: string): Promise<Connection>;
  /** Mends what can keep a supervisor from answering. The sandbox keeps its files, and may lose its processes. */
  repair(id: string): Promise<void>;
  remove(id: string): Promise<void>;
  list(): Promise<string[]>;
  /** Returns a sandbox's address. Only runtimes whose sandboxes always have a network have it. */
  addressOf?(id: string): Promise<string>;
}

/** Its message, if it has one, says what became of the sandbox. */
export class SandboxGone extends Error {}

/** The commands' user, `oai`, and its group. */
export const DEFAULT_UID = 1000;

export const WORK_DIR = "/mnt/data";
export const HOME_DIR = "/home/oai";

/** How long a sandbox stays up without hearing from its server, on top of its container's idle time. */
export const LINGER_MS = 60_000;

/** The namespace's ResourceQuota has no room for another pod. */
export class NamespaceQuotaError extends ApiError {
  constructor(reason: string) {
    const { status, code, message } = errors.clusterRefused(reason);
    super(status, code, message);
  }
}
