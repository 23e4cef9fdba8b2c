#!/usr/bin/env node
import { Command } from "commander";
import { VERSION } from "../protocol/version.js";
import { messageOf } from "../util/errors.js";
import { COMMANDS } from "./commands.js";

const program = new Command("shellyard")
  .description("OpenAI's hosted shell, self-hosted, for any model")
  .version(VERSION)
  .enablePositionalOptions();

const named = process.argv.slice(2).find((word) => Object.hasOwn(COMMANDS, word));
for (const [name, [description, load]] of Object.entries(COMMANDS))
  program.addCommand((name === named ? await load() : new Command(name)).description(description));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`shellyard: ${messageOf(error)}`);
  process.exitCode = 1;
}
// An image build that was left running on the engine must not keep the process alive.
process.stdout.write("", () => process.exit());
