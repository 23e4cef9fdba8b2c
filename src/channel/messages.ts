/**
 * The contract between the server and the supervisor: HTTP/2 over the sandbox's stdio, or over a direct socket.
 * The supervisor bundles this file, so it imports nothing.
 */

/** Sandboxes outlive upgrades: raise this only for a change that older supervisors cannot serve. */
export const CHANNEL_VERSION = 1;

export const NONCE_LENGTH = 16;
export const VERSION_LENGTH = 4;

/**
 * Opens a connection, wherever it appears in the stream. The server sends it with a nonce; the supervisor answers
 * with it, the same nonce and its version. API users never see a sandbox id, so their data cannot contain it.
 */
export const handshakeMarker = (sandboxId: string): Buffer => Buffer.from(`\0shellyard:${sandboxId}:`);

/**
 * A nonce that begins with this says that the server listens at `DIRECT_SOCKET`. A supervisor that can connect there
 * answers there, and the channel then bypasses the engine. Any other answers as usual.
 */
export const DIRECT_OFFER = "+";
/** Only root can enter it. */
export const PRIVATE_DIR = "/.shellyard/private";
export const DIRECT_SOCKET = `${PRIVATE_DIR}/server/socket`;

export const HTTP2_SETTINGS = { maxFrameSize: 1 << 20, initialWindowSize: 1 << 21 };
export const HTTP2_CONNECTION_WINDOW = 1 << 26;

/** On the sandbox's loopback. */
export const PROXY_PORT = 18_080;

export const CONFIG_VARIABLE = "SHELLYARD_SUPERVISOR";

export interface SupervisorConfig {
  sandboxId: string;
  uid: number;
  gid: number;
  /** The supplementary groups of that user. */
  groups?: number[];
  /** Set if the commands' user is one that only the image knows. It then replaces `uid` and `gid`. */
  namedUser?: { name: string; mayBeRoot: boolean; isOptional?: boolean | undefined } | undefined;
  home: string;
  workDir: string;
  /** Holds FIFOs, so it is in memory. */
  runDir: string;
  /** Outlives a restart of the supervisor. */
  stateDir: string;
  /** The image's environment, which commands get and the supervisor does not. */
  env: Record<string, string>;
  /** Where the loader and programs such as `tar` are. Absent outside a container, where they come from PATH. */
  toolsDir?: string;
  /** What the image would run by itself. Absent outside a container. */
  image?: ImageProgram;
  /** Where the supervisor listens, if the channel is not its stdio. */
  socket?: string | undefined;
  /** Set on Kubernetes. */
  pod?: { processes: number };
  diskLimitBytes: number;
  /** The supervisor exits after this long with no request and no running command. */
  lingerMs: number;
}

export interface ImageProgram {
  entrypoint: string[];
  cmd: string[];
  /** As in a Dockerfile: `user[:group]`, by name or by number. */
  user: string;
  workDir: string;
  /** Set if the image's environment has a HOME. */
  home?: string | undefined;
  /** The words of its HEALTHCHECK. */
  healthcheck?: string[] | undefined;
}

/** In place of a user's name, this stands for the image's USER. */
export const IMAGE_USER = "image";

/** A user of the image, as its /etc/passwd and /etc/group describe it. */
export interface Account {
  name: string;
  uid: number;
  gid: number;
  groups: number[];
  /** `/` if it has none. */
  home: string;
}

/** A shell can set only such variables. It passes the others on, but must be started with them. */
export const isShellName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

export interface ServiceRequest {
  /** Replaces the image's CMD. */
  command?: string[] | undefined;
  env: Record<string, string>;
  usesProxy: boolean;
  mayBeRoot: boolean;
}

export interface ServiceStatus {
  running: boolean;
  exit_code: number | null;
  /** Once it has exited: whether anything still runs that could serve in its place. An older sandbox does not say. */
  has_daemon?: boolean | undefined;
  logs: string;
}

/** A service's output from an offset on. `start` is past that offset if older output is no longer kept. */
export interface ServiceOutput {
  start: number;
  base64: string;
  running: boolean;
}

/** Whether a port is open. `loopback` is a service's port that a real network could not reach. */
export type PortReach = boolean | "loopback";

export const MAX_SERVICE_LOG_BYTES = 1 << 20;

/** One port of one linked container. A connection to it is announced by its index in the list of them. */
export interface LinkedPort {
  name: string;
  port: number;
}

export interface CommandRequest {
  command: string;
  timeoutMs: number;
  maxOutputLength: number;
  persistent: boolean;
  /** The container's variables, which a persistent shell is given when they change. */
  sessionEnv: Record<string, string>;
  /** Whether to point programs at the proxy port. */
  usesProxy?: boolean;
  /** The container's limit, which programs are told by variables. Absent outside a container. */
  cpus?: number | undefined;
  /** Whether a model will be shown what `view_image` attaches. */
  wantsPictures?: boolean | undefined;
  /** Variables for this command alone. */
  env?: Record<string, string>;
  cwd?: string;
  stdin?: string;
  /** Whom it runs as, in place of the commands' user. */
  account?: Account | undefined;
  /** Before it is killed, it is sent SIGTERM and has this long to end. */
  graceMs?: number | undefined;
}

/** A frame of a command stream. The answer is that of `PUT /command`, and the stream then takes the next. */
export interface StreamedCommand {
  id: string;
  request: CommandRequest;
}

/** A command whose input and output are streams of any length. It is not kept, and ends with its request. */
export type RawCommandRequest = Omit<CommandRequest, "maxOutputLength" | "stdin"> & {
  /** Lets it be cancelled while its output is still read. */
  id?: string | undefined;
};

export type Outcome = { type: "exit"; exit_code: number } | { type: "timeout" };

export const UNKNOWN_OUTCOME: Outcome = { type: "exit", exit_code: -1 };

export type StreamName = "stdout" | "stderr";

/** How much of a running command's latest output a watcher can get. It has room for any private key's markers. */
export const TAIL_LENGTH = 8192;

export interface CommandEnding {
  outcome: Outcome;
  durationMs: number;
  /** What the model must know beyond the output. */
  notes: string[];
  /** The names under which the command's pictures can be taken. */
  pictures?: string[] | undefined;
}

export interface SupervisorStatus {
  runningCommands: number;
  /** As the kernel enforces them; null where it does not. */
  limits: { memoryBytes: number | null; cpus: number | null; processes: number | null };
  /** Absent in a sandbox of an older Shellyard. */
  usage?: { memoryBytes: number | null; cpuSeconds: number | null; processes: number | null } | undefined;
}

export interface FileEntry {
  path: string;
  bytes: number;
  /** Its share of the blocks in use, which is less than `bytes` for a sparse or linked file. An older sandbox gives none. */
  usedBytes?: number | undefined;
  modifiedMs: number;
}

export interface FolderRequest {
  path: string;
  /** Only the names that contain this, in either case. */
  contains: string;
  offset: number;
  limit: number;
}

export const MAX_FOLDER_ENTRIES = 100_000;

export interface FolderListing {
  entries: { name: string; type: "folder" | "file" | "other"; bytes: number }[];
  total: number;
}

export interface SupervisorFailure {
  /** An errno name, such as ENOENT. */
  code: string;
  message: string;
}
