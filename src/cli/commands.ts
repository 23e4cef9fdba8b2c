import type { Command } from "commander";

/** Each command's description, and the function that loads it. Loading is slow, so only the one that is named is loaded. */
export const COMMANDS: Record<string, [description: string, load: () => Promise<Command>]> = {
  serve: ["start the server", async () => (await import("./server-commands.js")).serveCommand()],
  doctor: [
    "check the engine, the image and the limits; with --model, a tool call too",
    async () => (await import("./server-commands.js")).doctorCommand(),
  ],
  run: [
    "run a command on a copy of this folder in a throwaway container, with no server",
    async () => (await import("./run/command.js")).runCommand(),
  ],
  agent: [
    "give a model a shell, here in the terminal, with no server",
    async () => (await import("./agent/command.js")).agentCommand(),
  ],
  ps: ["list a running server's containers", async () => (await import("./containers.js")).psCommand()],
  rm: ["remove containers from a running server", async () => (await import("./containers.js")).rmCommand()],
  shell: ["open a shell in a server's container", async () => (await import("./inside/exec.js")).shellCommand()],
  exec: ["run a command in a server's container", async () => (await import("./inside/exec.js")).execCommand()],
  cp: [
    "copy a file or a folder to or from a server's container",
    async () => (await import("./inside/cp.js")).cpCommand(),
  ],
  forward: [
    "make ports of this machine lead to a server's container, until Ctrl-C",
    async () => (await import("./inside/ports.js")).forwardCommand(),
  ],
  preview: [
    "print a link to a port of a server's container or, without a port, list its links",
    async () => (await import("./inside/ports.js")).previewCommand(),
  ],
  approvals: [
    "list the commands that wait on a running server, and decide them",
    async () => (await import("./approvals.js")).approvalsCommand(),
  ],
  keys: [
    "create, list and revoke API keys, with or without a running server",
    async () => (await import("./keys.js")).keysCommand(),
  ],
  log: ["list the sessions in the turn log, or show one", async () => (await import("./log/command.js")).logCommand()],
  images: [
    "build Shellyard's images with Docker, and print the names under which a cluster will pull them",
    async () => (await import("./images.js")).imagesCommand(),
  ],
  backup: [
    "write the database, the files and the turn log to a tar, with or without a running server",
    async () => (await import("./backup.js")).backupCommand(),
  ],
  restore: ["fill a new data folder from a backup", async () => (await import("./backup.js")).restoreCommand()],
  mcp: [
    "give an MCP client containers and a shell, over stdin and stdout",
    async () => (await import("./server-commands.js")).mcpCommand(),
  ],
};
