import { open, rename, rm } from "node:fs/promises";
import { Command } from "commander";
import { backUp } from "../backup/backup.js";
import { restore } from "../backup/restore.js";
import { warn } from "./print.js";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

export const backupCommand = (): Command =>
  withSettingFlags(new Command("backup"), ["data_dir", "database_url"])
    .argument("<file>", "where to write it; - for stdout")
    .action(async (file: string, flags: object) => {
      if (file === "-" && process.stdout.isTTY)
        throw new Error("A backup is not for a terminal. Redirect it, or name a file.");
      if (file === "-") return backUp(loadSettingsFromFlags(flags), process.stdout);
      // An earlier backup of that name stays until this one is whole.
      const partial = `${file}.partial`;
      try {
        await backUp(
          loadSettingsFromFlags(flags),
          (await open(partial, "w", 0o600)).createWriteStream({ flush: true }),
        );
        await rename(partial, file);
      } finally {
        await rm(partial, { force: true });
      }
    });

export const restoreCommand = (): Command =>
  withSettingFlags(new Command("restore"), ["data_dir", "database_url"])
    .argument("<file>", "the backup; - for stdin")
    .option("--adopt", "take over the sandboxes of the original, which must never run again")
    .action(async (file: string, flags: { adopt?: boolean }) => {
      const settings = loadSettingsFromFlags(flags);
      const input = file === "-" ? process.stdin : (await open(file)).createReadStream();
      await restore(settings, input, { ...flags, warn });
      console.log(`Restored into ${settings.data_dir}.`);
    });
