#!/usr/bin/env node
import { Command } from "commander";
import { messageOf } from "../protocol/errors.js";
import { VERSION } from "../protocol/version.js";
import { approvalsCommand } from "./approvals.js";
import { doctor } from "./doctor.js";
import { keysCommand } from "./keys.js";
import { logCommand } from "./log.js";
import { mcp } from "./mcp.js";
import { serve } from "./serve.js";
import { settingsOf, withSettingFlags } from "./setting-flags.js";

const program = new Command("shellyard")
  .description("OpenAI's hosted shell, self-hosted, for any model")
  .version(VERSION);

withSettingFlags(program.command("serve"))
  .description("start the server")
  .action((flags) => serve(settingsOf(flags)));

withSettingFlags(program.command("doctor"))
  .description("check the engine, the image and the limits; with --model, a tool call too")
  .action((flags) => doctor(settingsOf(flags)));

for (const command of [approvalsCommand(), keysCommand(), logCommand()]) program.addCommand(command);

withSettingFlags(program.command("mcp"))
  .description("give an MCP client containers and a shell, over stdin and stdout")
  .action((flags) => mcp(settingsOf(flags)));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`shellyard: ${messageOf(error)}`);
  process.exitCode = 1;
}
// An image build that was left running on the engine must not keep the process alive.
process.stdout.write("", () => process.exit());
