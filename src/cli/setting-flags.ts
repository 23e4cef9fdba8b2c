import { type Command, Option } from "commander";
import { flagFor, loadSettings } from "../settings/load.js";
import { type Settings, settingsSchema } from "../settings/schema.js";

/** A setting with no description is too structured for a flag, and belongs in the file. */
const OPTIONS = Object.entries(settingsSchema.shape).flatMap(([key, { description }]) =>
  description ? [{ key, option: new Option(`${flagFor(key)} <value>`, description) }] : [],
);

/** Adds a flag for every setting, or for `only` these. The file and the variables always reach them all. */
export function withSettingFlags(command: Command, only?: (keyof Settings)[]): Command {
  command.option("-c, --config <file>", "settings file (default: shellyard.yaml, if there is one)");
  for (const { key, option } of OPTIONS) if (!only || only.some((name) => name === key)) command.addOption(option);
  return command;
}

export function loadSettingsFromFlags(flags: object): Settings {
  const given = flags as Record<string, string | undefined>;
  return loadSettings({
    file: given.config,
    flags: Object.fromEntries(OPTIONS.map(({ key, option }) => [key, given[option.attributeName()]])),
    warn: (message) => console.error(`shellyard: ${message}`),
  });
}
