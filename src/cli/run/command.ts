import { Command, Option } from "commander";
import { forkServer } from "../../client/embedded/start.js";
import { PRESET_NAMES } from "../../settings/domain-presets.js";
import { OWN_FAILURE } from "../exit-codes.js";
import { parseCpus, parseDuration, parseGrace, parseMemory, parseVariable, repeated } from "../flag-values.js";
import { givenUrl } from "../given-url.js";
import { readEnvFile } from "./env-file.js";
import type { RunFlags } from "./run-flags.js";
import { parseService } from "./service-flag.js";

const texts = repeated((text) => [text]);
const lists = repeated((text) => text.split(","));
const variables = repeated(parseVariable);
const services = repeated((text) => [parseService(text)]);

const SERVICE_HELP = `
A service is NAME=IMAGE, or NAME=./FOLDER to build one, and then any of these parts, after commas:
  port=[REACHED_AS:]PORT  env=NAME[=VALUE]  arg=WORD  file=LOCAL:/PATH[:MODE]  link=NAME
  log=TEXT  times=N  http=/PATH  healthy=true  exit=CODE  ready=COMMAND  wait=TIME`;

export const runCommand = (): Command =>
  new Command("run")
    .argument("[command...]", "a program and its arguments, or one line for the shell")
    .passThroughOptions()
    .optionsGroup("Image:")
    .option("--image <image>", "any image with a shell (default: shellyard/base)")
    .addOption(new Option("--build <dir>", "build the image from this folder's Dockerfile").conflicts("image"))
    .option("--file <file>", "the Dockerfile for --build")
    .option("--target <stage>", "the stage for --build")
    .option("--build-arg <name[=value]>", "an argument for --build; repeatable", variables)
    .option("--user <user>", "oai, root, image, or a name or number as user[:group] (default: oai)")
    .option("--entrypoint <program>", "run the command through this program, or with 'image' through the image's")
    .option("--setup <command>", "run this as root first; repeatable", texts)
    .optionsGroup("Files:")
    .option("-w, --workdir <dir>", "a subfolder to start in, or where to copy this folder to: /PATH or 'image'")
    .option("--include <glob>", "copy this in although git ignores it; repeatable", texts)
    .option("--exclude <glob>", "do not copy this in; repeatable", texts)
    .option("--artifact <glob>", "copy this out, however the command ends; repeatable", texts)
    .option("--artifact-dir <dir>", "where artifacts go (default: this folder)")
    .option("--cache <path>", "keep this path, such as ~/.npm, for the next run; repeatable", texts)
    .option("--cache-file <file>", "keep the cache in this file (default: in your cache folder)")
    .option("--snapshot <file>", "start with the files of this snapshot, if it exists")
    .option("--save-snapshot <file>", "save the container's files if the command succeeds")
    .optionsGroup("Command:")
    .option("-e, --env <name[=value]>", "set a variable, or pass one on; repeatable", variables)
    .option("-E, --env-file <file>", "set the variables of this file; repeatable", repeated(readEnvFile))
    .option("--timeout <time>", "such as 90s or 10m (default: 1h)", parseDuration)
    .addOption(new Option("--grace <time>", "between SIGTERM and SIGKILL").argParser(parseGrace).default(5000, "5s"))
    .option("--memory <size>", "such as 4g (default: the engine's)", parseMemory)
    .option("--cpus <number>", "such as 0.5 (default: the engine's)", parseCpus)
    .option("-t, --tty", "give it a terminal")
    .option("-i, --interactive", "accepted, as in 'docker run -it'; stdin is passed on anyway")
    .option("--no-stdin", "leave stdin unread")
    .option("--shell-on-failure", "open a shell in the container if the command fails")
    .optionsGroup("Network:")
    .option("--allow <domain>", `a domain to reach, '*', or one of ${PRESET_NAMES.join(", ")}; repeatable`, lists)
    .option("--service <name=image,port=n>", "start an image's entrypoint, reachable by name; repeatable", services)
    .option("--service-logs <dir>", "write each service's logs to NAME.log there")
    .optionsGroup("Server:")
    .option("--url <url>", "run on the server at this base URL (or SHELLYARD_URL)")
    .option("--api-key <key>", "its key (or SHELLYARD_API_KEY)")
    .addHelpText("after", SERVICE_HELP)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : OWN_FAILURE))
    .action(async (words: string[], flags: RunFlags, command: Command) => {
      if (words.length === 0 && !flags.entrypoint) command.error("error: missing required argument 'command'");
      // The two processes load their code at the same time.
      const embedded = givenUrl(flags) ? undefined : forkServer();
      process.exitCode = await (await import("./run.js")).run(words, flags, embedded);
    });
