import { readFile } from "node:fs";
import { CONFIG_VARIABLE, type SupervisorConfig } from "../protocol/channel.js";
import { CommandRunner } from "./command-runner.js";
import { Commands } from "./commands.js";
import { IdleStop } from "./idle-stop.js";
import { listenOnStdio } from "./listener.js";
import { prepareSandbox } from "./prepare-sandbox.js";
import { ProxyPort } from "./proxy-port.js";
import { createRouter } from "./routes.js";

const config: SupervisorConfig = JSON.parse(process.env[CONFIG_VARIABLE] ?? "");

// libuv starts its threads on first use, and aborts if the process limit has been reached by then.
readFile("/dev/null", () => {});

prepareSandbox(config);
const commands = new Commands(config, new CommandRunner(config));
const idleStop = new IdleStop(config, () => commands.running > 0);
listenOnStdio(config.sandboxId, createRouter({ config, commands, idleStop, proxyPort: new ProxyPort(config) }));

// Stdin ends when the sandbox is tied to its channel, and the other side has gone.
process.stdin.on("end", () => process.exit(0));
