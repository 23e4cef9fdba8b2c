import {
  appendFileSync,
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import type { SupervisorConfig } from "../channel/messages.js";
import { attempt } from "./errors.js";
import { resolveUser } from "./image-user.js";
import { findShell } from "./shell/shell.js";
import { asUser } from "./user.js";

const HOMES = "/home";
const OPEN_TO_ALL = 0o1777;
const OWNER_WRITES = 0o200;
const GIT_CONFIG = "/etc/gitconfig";
const GIT_IDENTITY = "[user]\n\tname = Shellyard\n\temail = sandbox@shellyard.invalid\n";

/** Gives any image what the base image has: a named user who can write to a home and a working directory. */
export function prepareSandbox(config: SupervisorConfig): void {
  if (config.toolsDir) process.umask(0o022);
  // A pod keeps this folder over a restart, and the new supervisor may get the old one's pid.
  for (const name of config.pod ? readdirSync(config.runDir) : []) rmSync(`${config.runDir}/${name}`);
  for (const dir of [config.runDir, config.stateDir]) {
    mkdirSync(dir, { recursive: true });
    chmodSync(dir, 0o711);
  }
  if (!config.toolsDir) return;
  // The engine puts root in its own group, which would stay while the supervisor acts as another user.
  process.setgroups?.([]);
  // Podman leaves / read-only for its owner, and without CAP_DAC_OVERRIDE that binds root too.
  if (!(statSync("/").mode & OWNER_WRITES)) attempt(() => chmodSync("/", 0o755));
  for (const dir of [config.workDir, config.home]) provideDirectory(config, dir);
  // A named user's own home is left as the image has it.
  const { HOME = config.home } = config.env;
  if (!existsSync(HOME)) attempt(() => provideDirectory(config, HOME));
  if (!existsSync("/tmp")) {
    mkdirSync("/tmp");
    chmodSync("/tmp", OPEN_TO_ALL);
  }
  const name = config.env.USER;
  provideEntry("/etc/passwd", config.uid, `${name}:x:${config.uid}:${config.gid}::${config.home}:/bin/sh`);
  provideEntry("/etc/group", config.gid, `${name}:x:${config.gid}:`);
  provideGitIdentity();
  provideNetworkFiles();
}

/** Gives the commands' user a second name with a home of its own, unless the image has a user of that name. */
export function provideUserName(config: SupervisorConfig, name: string): void {
  if (!config.toolsDir) throw new Error("only a container has other users");
  if (attempt(() => resolveUser(name))) return;
  const { uid, gid } = config;
  provideDirectory(config, `${HOMES}/${name}`);
  // The first entry of an id is the one that programs show.
  const prepend = (file: string, entry: string) =>
    writeFileSync(file, `${entry}\n${attempt(() => readFileSync(file, "latin1")) ?? ""}`, "latin1");
  prepend("/etc/group", `${name}:x:${gid}:`);
  prepend("/etc/passwd", `${name}:x:${uid}:${gid}::${HOMES}/${name}:${findShell(config)}`);
}

/** Makes /home writable during the work, since a snapshot can hold a home folder that this sandbox lacks. */
export async function withHomesOpen(config: SupervisorConfig, work: () => Promise<void>): Promise<void> {
  const mode = config.toolsDir && attempt(() => statSync(HOMES).mode & 0o7777);
  // Where two overlap, the first closes the folder again.
  if (!mode || mode === OPEN_TO_ALL) return work();
  attempt(() => chmodSync(HOMES, OPEN_TO_ALL));
  await work().finally(() => attempt(() => chmodSync(HOMES, mode)));
}

/** Git refuses to commit without one. It goes first in the first file that git reads, so any other identity wins. */
function provideGitIdentity(): void {
  const own = attempt(() => readFileSync(GIT_CONFIG, "latin1")) ?? "";
  if (!own.includes(GIT_IDENTITY)) attempt(() => writeFileSync(GIT_CONFIG, GIT_IDENTITY + own, "latin1"));
}

/** Docker leaves these files empty in a container whose network is disabled. */
function provideNetworkFiles(): void {
  const files = {
    "/etc/hosts": `127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.0.1\t${hostname()}\n`,
    "/etc/hostname": `${hostname()}\n`,
    // Nothing answers there, but some libraries fail to start with no name server at all.
    "/etc/resolv.conf": "nameserver 127.0.0.1\n",
  };
  for (const [file, text] of Object.entries(files))
    attempt(() => statSync(file).size === 0 && writeFileSync(file, text));
}

/** Without CAP_CHOWN the only way to give the user a directory is to let the user make it. */
function provideDirectory(config: SupervisorConfig, dir: string): void {
  if (existsSync(dir)) {
    if (statSync(dir).uid !== config.uid) attempt(() => chownSync(dir, config.uid, config.gid));
    if (statSync(dir).uid !== config.uid) attempt(() => chmodSync(dir, OPEN_TO_ALL));
    return;
  }
  const parent = dirname(dir);
  mkdirSync(parent, { recursive: true });
  const { mode } = statSync(parent);
  chmodSync(parent, 0o777);
  asUser(config, () => mkdirSync(dir));
  chmodSync(parent, mode);
}

function provideEntry(file: string, id: number, entry: string): void {
  const lines = attempt(() => readFileSync(file, "utf8").split("\n")) ?? [];
  if (lines.some((line) => line.split(":")[2] === String(id))) return;
  attempt(() => appendFileSync(file, `${lines.at(-1) ? "\n" : ""}${entry}\n`));
  // For an image that lacks the file, Podman makes one that only root can read.
  attempt(() => chmodSync(file, 0o644));
}
