import { readFile } from "node:fs";
import { CommandRunner } from "./commands/command-runner.js";
import { Commands } from "./commands/commands.js";
import { readConfig } from "./config.js";
import { IdleStop } from "./idle-stop.js";
import { cgroup } from "./limits/cgroup.js";
import { listenOnSocket, listenOnStdio } from "./listener.js";
import { LinkPorts } from "./network/link-ports.js";
import { ProxyPort } from "./network/proxy-port.js";
import { prepareSandbox } from "./prepare-sandbox.js";
import { ProcessTable } from "./processes/process-table.js";
import { createRouter } from "./routes.js";
import { Service } from "./service/service.js";
import { Fifos } from "./shell/fifos.js";

const config = readConfig();
if (config.pod) cgroup.assumedProcessLimit = config.pod.processes;

// libuv starts its threads on first use, and aborts if the process limit has been reached by then.
readFile("/dev/null", () => {});

prepareSandbox(config);
const fifos = new Fifos(config);
const runner = new CommandRunner(config, fifos);
const commands = new Commands(config, runner);
const idleStop = new IdleStop(config, () => commands.running > 0);
const router = createRouter({
  config,
  commands,
  processes: new ProcessTable(config, runner),
  idleStop,
  disk: runner.disk,
  proxyPort: new ProxyPort(config),
  links: new LinkPorts(config),
  service: new Service(config, fifos),
});

// Stdin ends when the server has gone and the sandbox is tied to it. In a container the commands end with the
// supervisor. On a host they must be killed, or they would run on with no timeout.
const leave = () => (config.toolsDir ? process.exit(0) : commands.cancelAll().then(() => process.exit(0)));
if (config.socket)
  listenOnSocket(config.socket, config.sandboxId, router, () => void runner.makeRoomForRelay().catch(() => {}));
else {
  listenOnStdio(config.sandboxId, router);
  process.stdin.on("end", leave).on("error", leave);
  process.stdout.on("error", leave);
}
