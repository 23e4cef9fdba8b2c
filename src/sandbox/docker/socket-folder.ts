import { once } from "node:events";
import { chmodSync, lstatSync, mkdirSync, mkdtempSync, rmdirSync, rmSync, type Stats, unlinkSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { posix } from "node:path";
import { DIRECT_SOCKET } from "../../channel/messages.js";
import { errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { sha256 } from "../../util/hash.js";

const PREFIX = "/tmp/shellyard-socket-";

/** Says why this server cannot make such folders, if it cannot. */
export function findFolderProblem(): string | undefined {
  try {
    rmdirSync(mkdtempSync(PREFIX));
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/**
 * The folder of this machine that one sandbox can read. It is empty, except for the direct socket during a handshake.
 * It is not in the data folder, which can move, or be on a disk that the engine cannot enter.
 */
export class SocketFolder {
  private readonly path: string;
  private readonly socketPath: string;

  constructor(sandboxId: string) {
    // Commands can read the names of their mounts, and must not learn their sandbox's id.
    this.path = PREFIX + sha256(sandboxId).slice(0, 32);
    this.socketPath = posix.join(this.path, posix.basename(DIRECT_SOCKET));
  }

  /** In this form the engine makes a folder that is missing, so a sandbox starts even when no server has made it. */
  get bind(): string {
    return `${this.path}:${posix.dirname(DIRECT_SOCKET)}:ro`;
  }

  isAmong(binds: string[] | null | undefined): boolean {
    return binds?.some((bind) => bind.startsWith(`${this.path}:`)) ?? false;
  }

  /** Call it before each start. After a reboot, another user could have put a link here, which the engine would follow. */
  make(): void {
    const found = lstatSync(this.path, { throwIfNoEntry: false });
    if (found && isTrusted(found)) return;
    try {
      // Nothing is removed recursively, which another user could redirect by swapping in links.
      if (found) (found.isDirectory() ? rmdirSync : unlinkSync)(this.path);
      mkdirSync(this.path, 0o711);
      chmodSync(this.path, 0o711);
    } catch (error) {
      throw errors.sandboxFailed(`its folder ${this.path} cannot be made (${messageOf(error)}). Remove what is there.`);
    }
  }

  /** Fails in a folder that the engine has made, unless this server is root. */
  async listen({ unref = false }): Promise<Server> {
    const listener = createServer((socket) => unref && socket.unref()).unref();
    rmSync(this.socketPath, { force: true });
    // The supervisor is root, but lacks root's right to write to another user's socket.
    await once(listener.listen({ path: this.socketPath, writableAll: true }), "listening");
    return listener.on("error", () => {});
  }

  remove(): void {
    try {
      if (!isTrusted(lstatSync(this.path))) return;
      rmSync(this.socketPath, { force: true });
      rmdirSync(this.path);
    } catch {
      // There is none, or the engine has made it. It is then empty, and goes when /tmp is cleared.
    }
  }
}

const isTrusted = (found: Stats): boolean => found.isDirectory() && [0, process.getuid?.()].includes(found.uid);
