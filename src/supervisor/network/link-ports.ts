import { once } from "node:events";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import type { LinkedPort, SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { WaitingConnections } from "./waiting-connections.js";

const HOSTS_FILE = "/etc/hosts";

/**
 * Stands in for other containers: each name gets a loopback address, whose connections the server takes over the
 * channel. A connection's label is the index of its port.
 */
export class LinkPorts {
  readonly connections = new WaitingConnections();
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

  private async listen(ports: LinkedPort[]): Promise<void> {
    if (!this.config.toolsDir) throw new Error("only a container can have links");
    const names = [...new Set(ports.map(({ name }) => name))];
    const addressOf = (name: string) => `127.77.0.${names.indexOf(name) + 1}`;
    const hosts = readFileSync(HOSTS_FILE, "utf8");
    const lines = names.map((name) => `${addressOf(name)}\t${name}\n`);
    appendFileSync(HOSTS_FILE, lines.filter((line) => !hosts.includes(line)).join(""));
    const servers = ports.map(({ name, port }, index) => this.connections.listen(port, addressOf(name), index));
    await Promise.all(servers.map((server) => once(server, "listening")));
    attempt(() => writeFileSync(this.file, JSON.stringify(ports)));
  }
}
