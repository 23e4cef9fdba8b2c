import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import pino from "pino";
import { buildContext } from "../src/sandbox/build-context.js";
import { DockerRuntime } from "../src/sandbox/docker/docker-runtime.js";
import { resolveEndpoint } from "../src/sandbox/docker/endpoint.js";
import { Engine } from "../src/sandbox/docker/engine.js";
import { agentsSdk } from "./contenders/agents-sdk.js";
import { LABELS } from "./contenders/contender.js";
import { dockerode } from "./contenders/dockerode.js";
import { testcontainers } from "./contenders/testcontainers.js";
import { Report } from "./report.js";
import { bulk, folders } from "./scenarios/bulk.js";
import { commandLine, installedSize } from "./scenarios/command-line.js";
import { commands, e2bCommands, firstCommands, smallFiles } from "./scenarios/commands.js";
import { burst, creation } from "./scenarios/creation.js";
import { firstUse } from "./scenarios/first-use.js";
import { idle } from "./scenarios/idle.js";
import { lists } from "./scenarios/lists.js";
import { parking } from "./scenarios/parking.js";
import { profile } from "./scenarios/profile.js";
import { steps } from "./scenarios/steps.js";
import { terminal } from "./scenarios/terminal.js";

const SCENARIOS = {
  creation,
  burst,
  commands,
  "first-commands": firstCommands,
  e2b: e2bCommands,
  terminal,
  files: smallFiles,
  bulk,
  folders,
  steps,
  idle,
  parking,
  lists,
  profile,
  "first-use": firstUse,
  cli: commandLine,
  size: installedSize,
};
const IMAGE = "shellyard/base";

const { values, positionals } = parseArgs({ options: { quick: { type: "boolean" } }, allowPositionals: true });
const chosen = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
const unknown = chosen.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown) {
  console.error(`There is no scenario '${unknown}'. Choose among: ${Object.keys(SCENARIOS).join(", ")}.`);
  process.exit(2);
}

const engine = new Engine(resolveEndpoint(process.env));
const { docker } = engine;
await new DockerRuntime({ engine, installationId: "bench", log: pino(), onProgress: console.error }).prepare(IMAGE);
const { tag } = buildContext(IMAGE);

const scratchDir = mkdtempSync(join(tmpdir(), "shellyard-bench-"));
// The Agents SDK copies only from below the current folder.
process.chdir(scratchDir);
const bench = {
  docker,
  scratchDir,
  image: tag,
  report: new Report(),
  peers: [dockerode(docker, tag), testcontainers(tag), agentsSdk(tag, scratchDir)],
  scaled: (count: number) => (values.quick ? Math.ceil(count / 10) : count),
};

async function removePeersContainers() {
  const label = Object.entries(LABELS).map((pair) => pair.join("="));
  for (const { Id } of await docker.listContainers({ all: true, filters: { label } }))
    await docker.getContainer(Id).remove({ force: true });
}

try {
  await removePeersContainers();
  for (const name of chosen) await SCENARIOS[name](bench);
} finally {
  await removePeersContainers();
  rmSync(scratchDir, { recursive: true });
}

const { ServerVersion, Driver, CgroupVersion, KernelVersion } = await docker.info();
console.log(`
${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Linux ${KernelVersion}, \
Docker ${ServerVersion} (${Driver}, cgroup v${CgroupVersion}), Node ${process.versions.node}

${bench.report}`);
// A peer leaves connections to the engine open.
process.exit();
