import { once } from "node:events";
import { chmodSync, lstatSync, mkdirSync, rmSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { hostname, release } from "node:os";
import { posix } from "node:path";
import { DIRECT_SOCKET } from "../../channel/messages.js";
import { errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { sha256 } from "../../util/seal.js";
import type { EngineInfo } from "./describe-engine.js";

/** Whether the engine runs on this machine, and not in a virtual one, and this server is in no container of its own. */
export const isOnThisMachine = (host: string, info: EngineInfo): boolean =>
  host.startsWith("unix://") && info.KernelVersion === release() && info.Name === hostname();

/**
 * The folder of this machine that one sandbox can read. It is empty, except for the direct socket during a handshake.
 * It is not in the data folder, which can move, or be on a disk that the engine cannot enter.
 */
export class SocketFolder {
  readonly path: string;

  constructor(sandboxId: string) {
    // Commands can read the names of their mounts, and must not learn their sandbox's id.
    this.path = `/tmp/shellyard-socket-${sha256(sandboxId).slice(0, 32)}`;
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
    if (found?.isDirectory() && [0, process.getuid?.()].includes(found.uid)) return;
    try {
      rmSync(this.path, { recursive: true, force: true });
      mkdirSync(this.path);
      chmodSync(this.path, 0o711);
    } catch (error) {
      throw errors.sandboxFailed(`its folder ${this.path} cannot be made (${messageOf(error)}). Remove what is there.`);
    }
  }

  /** Resolves with nothing if it cannot, as in a folder that the engine has made. Stdio then serves. */
  async listen({ unref = false }): Promise<Server | undefined> {
    const path = posix.join(this.path, posix.basename(DIRECT_SOCKET));
    const listener = createServer((socket) => unref && socket.unref()).unref();
    try {
      rmSync(path, { force: true });
      // The supervisor is root, but lacks root's right to write to another user's socket.
      await once(listener.listen({ path, writableAll: true }), "listening");
      return listener.on("error", () => {});
    } catch {
      return undefined;
    }
  }

  remove(): void {
    try {
      rmSync(this.path, { recursive: true, force: true });
    } catch {
      // Only root can remove one that the engine has made. It is empty, and goes when /tmp is cleared.
    }
  }
}
