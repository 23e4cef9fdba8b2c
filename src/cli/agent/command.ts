import { Command } from "commander";
import { withSettingFlags } from "../setting-flags.js";
import { runAgent } from "./agent.js";
import { PRESETS } from "./upstream.js";

export function agentCommand(): Command {
  const command = new Command("agent")
    .argument("[task...]", "what to do first")
    .option("--upstream <name|url>", `${[...PRESETS.keys()].join(", ")}, or a URL`)
    .option("-m, --model <name>", "the model; 'literal' runs what you type")
    .option("-p, --project <dir>", "copy this folder in, without what git ignores")
    .option("-r, --resume [id]", "go on with the last session, or this one")
    .option("-y, --yes", "run commands in the container unasked")
    .option("--diff", "show the project's changes, and leave")
    .option("--apply", "copy the project's changes back, and leave")
    .option("--local", "run commands on this machine, with no sandbox")
    .option("--acknowledge-unsafe", "with --local, run them unasked");
  return withSettingFlags(command, ["data_dir", "context_window", "image", "memory", "idle_minutes"]).action(runAgent);
}
