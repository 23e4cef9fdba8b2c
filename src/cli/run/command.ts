import { Command } from "commander";
import { PRESET_NAMES } from "../../settings/domain-presets.js";
import { OWN_FAILURE } from "./exit-codes.js";
import {
  parseCpus,
  parseDuration,
  parseMemory,
  parseService,
  parseVariable,
  type RunFlags,
  repeated,
} from "./flags.js";

const texts = repeated((text) => [text]);
const lists = repeated((text) => text.split(","));
const services = repeated((text) => [parseService(text)]);

export const runCommand = (): Command =>
  new Command("run")
    .description("run a command on a copy of this folder in a throwaway container, with no server")
    .argument("<command...>", "a program and its arguments, or one line for the shell")
    .passThroughOptions()
    .option("--image <image>", "any image with a shell (default: shellyard/base)")
    .option("--include <glob>", "copy this in although git ignores it; repeatable", texts)
    .option("--artifact <glob>", "copy this out, also after a failure or a timeout; repeatable", texts)
    .option("--artifact-dir <dir>", "where artifacts go (default: this folder)")
    .option("--timeout <time>", "such as 90s or 10m (default: 1h)", parseDuration)
    .option("--memory <size>", "such as 4g (default: the engine's)", parseMemory)
    .option("--cpus <number>", "such as 0.5 (default: the engine's)", parseCpus)
    .option("--user <user>", "oai, root or uid[:gid] (default: oai)")
    .option("-e, --env <name[=value]>", "set a variable, or pass one on; repeatable", repeated(parseVariable))
    .option("--allow <domain>", `a domain to reach, or one of ${PRESET_NAMES.join(", ")}; repeatable`, lists)
    .option("--service <name=image,port=n>", "start an image's entrypoint, reachable by name; repeatable", services)
    .option("--snapshot <file>", "start with the files of this snapshot, if it exists")
    .option("--save-snapshot <file>", "save the container's files if the command succeeds")
    .option("--url <url>", "run on the server at this base URL (or SHELLYARD_URL)")
    .option("--api-key <key>", "its key (or SHELLYARD_API_KEY)")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : OWN_FAILURE))
    .action(async (words: string[], flags: RunFlags) => {
      process.exitCode = await (await import("./run.js")).run(words, flags);
    });
