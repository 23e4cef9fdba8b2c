import { Command } from "commander";
import { loadSettingsFromFlags, withSettingFlags } from "./setting-flags.js";

/** The commands that take all of a server's settings. Their help does not wait for the server's code to load. */

export const serveCommand = (): Command =>
  withSettingFlags(new Command("serve")).action(async (flags) =>
    (await import("./serve.js")).serve(loadSettingsFromFlags(flags)),
  );

export const doctorCommand = (): Command =>
  withSettingFlags(new Command("doctor"))
    .option("--allow <domain...>", "try to reach these from a sandbox")
    .action(async (flags) => (await import("./doctor/doctor.js")).doctor(loadSettingsFromFlags(flags), flags.allow));

export const mcpCommand = (): Command =>
  withSettingFlags(new Command("mcp")).action(async (flags) =>
    (await import("./mcp.js")).mcp(loadSettingsFromFlags(flags)),
  );
