import type { SupervisorConfig } from "../channel/messages.js";
import { DEFAULT_UID, HOME_DIR, LINGER_MS, type SandboxSpec, WORK_DIR } from "./runtime.js";

/** How a supervisor is started in a container, on either runtime. */

export const INSTALLATION_LABEL = "dev.shellyard.installation";
export const SANDBOX_LABEL = "dev.shellyard.sandbox";

export const TOOLS_IMAGE = "shellyard/tools";
export const TOOLS_MOUNT = "/.shellyard/tools";
export const TOOLS_DIR = `${TOOLS_MOUNT}/ready`;
export const RUN_DIR = "/.shellyard/run";
export const CHANNEL_SOCKET = `${RUN_DIR}/channel`;
export const STATE_DIR = "/.shellyard/state";

const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** These avoid V8 flags, any of which makes Node recompile its built-in modules and start 50% slower. */
const NODE_FLAGS = ["--v8-pool-size=1", "--disable-proto=throw", "--no-warnings"];

/** With io_uring, file operations would not follow the supervisor's changes of user. */
export const NODE_VARIABLES = ["UV_USE_IO_URING=0", "UV_THREADPOOL_SIZE=1"];

/** What package managers and services need. */
const ROOT_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "NET_BIND_SERVICE"];

export const sandboxName = (sandboxId: string): string => `shellyard-${sandboxId}`;

/**
 * Returns the command line for a program of the tools volume. It uses the volume's loader, since the image may have
 * none.
 */
export const tool = (name: string): string[] => [
  `${TOOLS_DIR}/ld.so`,
  "--library-path",
  TOOLS_DIR,
  `${TOOLS_DIR}/${name}`,
];

export const nodeRunning = (script: string): string[] => [...tool("node"), ...NODE_FLAGS, `${TOOLS_DIR}/${script}`];

/** The image's own variables, such as NODE_OPTIONS, must not reach our programs. */
export const inCleanNode = (script: string): string[] => [
  ...tool("env"),
  "-i",
  ...NODE_VARIABLES,
  ...nodeRunning(script),
];

/** Joins the stdio of an exec to the supervisor's socket. */
export const RELAY_COMMAND = [...inCleanNode("relay.cjs"), CHANNEL_SOCKET];

/** With CHOWN the supervisor can hand the image's home and working directory to another user. */
export function capabilitiesFor({ root, rootService, uid, userName }: SandboxSpec): string[] {
  return [
    "SETUID",
    "SETGID",
    "KILL",
    ...(root || rootService ? ROOT_CAPABILITIES : (uid ?? userName) === undefined ? [] : ["CHOWN"]),
  ];
}

const nameOf = (uid: number): string => (uid === 0 ? "root" : uid === DEFAULT_UID ? "oai" : `user${uid}`);

export function supervisorConfig(
  sandboxId: string,
  spec: SandboxSpec,
  imageEnv: Record<string, string> = {},
): SupervisorConfig {
  const uid = spec.root ? 0 : (spec.uid ?? DEFAULT_UID);
  return {
    sandboxId,
    uid,
    gid: spec.gid ?? uid,
    namedUser: spec.userName
      ? { name: spec.userName, mayBeRoot: spec.rootService ?? false, isOptional: spec.isUserOptional }
      : undefined,
    home: HOME_DIR,
    workDir: WORK_DIR,
    runDir: RUN_DIR,
    stateDir: STATE_DIR,
    toolsDir: TOOLS_DIR,
    env: { PATH: DEFAULT_PATH, LANG: "C.UTF-8", ...imageEnv, HOME: HOME_DIR, USER: nameOf(uid) },
    diskLimitBytes: spec.diskBytes,
    lingerMs: LINGER_MS,
  };
}
