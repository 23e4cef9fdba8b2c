import { once } from "node:events";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { Readable } from "node:stream";
import type { LinkedPort, SupervisorConfig } from "../../channel/messages.js";
import { attempt, errnoError } from "../errors.js";

/** Time for a server to come back. */
const MAX_WAIT_MS = 60_000;

const HOSTS_FILE = "/etc/hosts";

/**
 * Stands in for other containers: each name gets a loopback address, whose connections the server takes over the
 * channel. For each one that waits, the server is sent the index of its port.
 */
export class LinkPorts {
  private readonly waiting = new Map<Socket, { index: number; timer: NodeJS.Timeout }>();
  private announcements: Readable | undefined;
  private opened: Promise<void> | undefined;
  private readonly file: string;

  constructor(private readonly config: SupervisorConfig) {
    this.file = `${config.stateDir}/links.json`;
    // The engine may write a new hosts file when a sandbox restarts.
    attempt(() => this.open(JSON.parse(readFileSync(this.file, "utf8"))).catch(() => {}));
  }

  /** Links are fixed for a sandbox's life, so a repeat changes nothing. */
  open(ports: LinkedPort[]): Promise<void> {
    this.opened ??= this.listen(ports);
    return this.opened;
  }

  announce(): Readable {
    this.announcements?.push(null);
    this.announcements = new Readable({ read() {} });
    this.announcements.push(Buffer.from([...this.waiting.values()].map(({ index }) => index)));
    return this.announcements;
  }

  /** The connection to that port which has waited longest. */
  take(index: number): Socket {
    const [socket] = [...this.waiting].find(([, entry]) => entry.index === index) ?? [];
    if (!socket) throw errnoError("ENOTCONN", "No connection is waiting");
    return this.release(socket);
  }

  private async listen(ports: LinkedPort[]): Promise<void> {
    if (!this.config.toolsDir) throw new Error("only a container can have links");
    const names = [...new Set(ports.map(({ name }) => name))];
    const addressOf = (name: string) => `127.77.0.${names.indexOf(name) + 1}`;
    const hosts = readFileSync(HOSTS_FILE, "utf8");
    const lines = names.map((name) => `${addressOf(name)}\t${name}\n`);
    appendFileSync(HOSTS_FILE, lines.filter((line) => !hosts.includes(line)).join(""));
    const servers = ports.map(({ name, port }, index) =>
      createServer({ pauseOnConnect: true, allowHalfOpen: true, noDelay: true }, (socket) => this.hold(socket, index))
        .on("error", () => {})
        .listen(port, addressOf(name)),
    );
    await Promise.all(servers.map((server) => once(server, "listening")));
    attempt(() => writeFileSync(this.file, JSON.stringify(ports)));
  }

  private hold(socket: Socket, index: number): void {
    socket.on("error", () => {});
    this.waiting.set(socket, { index, timer: setTimeout(() => this.release(socket).destroy(), MAX_WAIT_MS) });
    this.announcements?.push(Buffer.of(index));
  }

  private release(socket: Socket): Socket {
    clearTimeout(this.waiting.get(socket)?.timer);
    this.waiting.delete(socket);
    return socket;
  }
}
