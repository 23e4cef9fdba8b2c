import { type Command, Option } from "commander";
import { flagFor, loadSettings } from "../settings/load.js";
import { type Settings, settingsSchema } from "../settings/schema.js";

/** A setting with no description is too structured for a flag, and belongs in the file. */
const OPTIONS = Object.entries(settingsSchema.shape).flatMap(([key, { description }]) =>
  description ? [{ key, option: new Option(`${flagFor(key)} <value>`, description) }] : [],
);

export function withSettingFlags(command: Command): Command {
  command.option("-c, --config <file>", "settings file (default: shellyard.yaml, if there is one)");
  for (const { option } of OPTIONS) command.addOption(option);
  return command;
}

export const settingsOf = (given: Record<string, string | undefined>): Settings =>
  loadSettings({
    file: given.config,
    flags: Object.fromEntries(OPTIONS.map(({ key, option }) => [key, given[option.attributeName()]])),
    warn: (message) => console.error(`shellyard: ${message}`),
  });
