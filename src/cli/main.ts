#!/usr/bin/env node
import { Command } from "commander";
import { VERSION } from "../protocol/version.js";
import { messageOf } from "../util/errors.js";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

/** The server's code is slow to load, so each command is loaded only when it is named. */
const COMMANDS: Record<string, () => Command | Promise<Command>> = {
  serve: () =>
    withSettingFlags(new Command("serve"))
      .description("start the server")
      .action(async (flags) => (await import("./serve.js")).serve(loadSettingsFromFlags(flags))),
  doctor: () =>
    withSettingFlags(new Command("doctor"))
      .description("check the engine, the image and the limits; with --model, a tool call too")
      .option("--allow <domain...>", "try to reach these from a sandbox")
      .action(async (flags) => (await import("./doctor.js")).doctor(loadSettingsFromFlags(flags), flags.allow)),
  run: async () => (await import("./run/command.js")).runCommand(),
  agent: async () => (await import("./agent/command.js")).agentCommand(),
  ps: async () => (await import("./containers.js")).psCommand(),
  rm: async () => (await import("./containers.js")).rmCommand(),
  shell: async () => (await import("./inside/exec.js")).shellCommand(),
  exec: async () => (await import("./inside/exec.js")).execCommand(),
  cp: async () => (await import("./inside/cp.js")).cpCommand(),
  forward: async () => (await import("./inside/ports.js")).forwardCommand(),
  preview: async () => (await import("./inside/ports.js")).previewCommand(),
  approvals: async () => (await import("./approvals.js")).approvalsCommand(),
  keys: async () => (await import("./keys.js")).keysCommand(),
  log: async () => (await import("./log.js")).logCommand(),
  images: async () => (await import("./images.js")).imagesCommand(),
  backup: async () => (await import("./backup.js")).backupCommand(),
  restore: async () => (await import("./backup.js")).restoreCommand(),
  mcp: () =>
    withSettingFlags(new Command("mcp"))
      .description("give an MCP client containers and a shell, over stdin and stdout")
      .action(async (flags) => (await import("./mcp.js")).mcp(loadSettingsFromFlags(flags))),
};

const program = new Command("shellyard")
  .description("OpenAI's hosted shell, self-hosted, for any model")
  .version(VERSION)
  .enablePositionalOptions();

const named = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
for (const [, load] of named.length > 0 ? named : Object.entries(COMMANDS)) program.addCommand(await load());

try {
  await program.parseAsync();
} catch (error) {
  console.error(`shellyard: ${messageOf(error)}`);
  process.exitCode = 1;
}
// An image build that was left running on the engine must not keep the process alive.
process.stdout.write("", () => process.exit());
