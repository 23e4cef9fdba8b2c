import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { codeBlock } from "../manual/markdown.js";
import { AUTO_SHELL, apiAt, containerOf } from "../support/api.js";
import { docker, removeSandboxes } from "../support/engine.js";
import { freePort } from "../support/free-port.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";
import { buildFolder } from "../support/server-image.js";
import { cleanEnv } from "../support/server-process.js";
import { scriptTwoTurns } from "../support/two-turns.js";

const printed = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();
const COMPOSE = printed("scripts/tool", "docker-compose", "conda", "docker-compose");
const PROJECT = `shellyard-test-${process.pid}`;

const folder = mkdtempSync(join(tmpdir(), "shellyard-test-"));
const port = await freePort();
let upstream;
let network;
const keys = {};

async function compose(...args) {
  const env = { ...cleanEnv, DOCKER_BUILDKIT: "0" };
  return (await promisify(execFile)(COMPOSE, ["--project-name", PROJECT, ...args], { cwd: folder, env })).stdout;
}

/** Runs a code block of the manual, in which `docker compose` stands for this test's project. */
async function runBlock(text) {
  const script = `docker() { "$0" --project-name ${PROJECT} "\${@:2}"; }\n${text}`;
  const env = { ...cleanEnv, DOCKER_BUILDKIT: "0" };
  const running = promisify(execFile)("bash", ["-ec", script, COMPOSE], { cwd: folder, env });
  running.child.stdin.end();
  return (await running).stdout;
}

beforeAll(async () => {
  const args = await buildFolder(folder);
  // An engine with no default bridge has no `host-gateway`, and its builds have only the host's network.
  network = await docker.createNetwork({ Name: PROJECT });
  const { Subnet, Gateway = Subnet.replace(/0\/\d+$/, "1") } = (await network.inspect()).IPAM.Config[0];
  upstream = await startScriptedUpstream(Gateway);

  const build = { network: "host", args };
  const networks = { default: { name: PROJECT, external: true } };
  writeFileSync(
    join(folder, "docker-compose.override.yml"),
    stringify({ services: { shellyard: { build, image: "shellyard-test/server:compose" } }, networks }),
  );

  writeFileSync(
    join(folder, ".env"),
    `SHELLYARD_PORT=${port}
SHELLYARD_POOL_SIZE=1
HOST_GATEWAY=${Gateway}
DOCKER_SOCKET=${process.env.DOCKER_HOST.replace("unix://", "")}
`,
  );
  const start = codeBlock("docs/operations/deploying.md", "docker compose up");
  const output = await runBlock(start.replace("> .env", ">> .env").replace("11434", new URL(upstream.url).port));
  [keys.owner, keys.colleague] = output.match(/sk-shellyard-\w+/g);
  await compose("cp", "shellyard:/data/.", "data");
});

afterAll(async () => {
  await compose("down", "--volumes");
  if (existsSync(join(folder, "data"))) await removeSandboxes(join(folder, "data"));
  await upstream?.close();
  await network?.remove();
  rmSync(folder, { recursive: true });
});

test("the SDK completes a response through the stack, and continues it after the stack is made anew", async () => {
  const { client, run } = apiAt(`http://127.0.0.1:${port}/v1`, keys.owner);
  const expected = scriptTwoTurns(upstream);
  const first = await client.responses.create({ model: "scripted", input: "write", tools: [AUTO_SHELL] });
  expect(first.status).toBe("completed");

  await compose("down");
  await compose("up", "--detach", "--wait");
  const next = { model: "scripted", input: "read", tools: [AUTO_SHELL], previous_response_id: first.id };
  expect((await client.responses.create(next)).output_text).toBe(expected);
  expect((await run(containerOf(first), "ls")).stdout).toBe("note\n");
});

test("it is published on loopback only, is not root, and serves the console", async () => {
  const server = docker.getContainer((await compose("ps", "--quiet")).trim());
  const { NetworkSettings, State } = await server.inspect();
  expect(NetworkSettings.Ports).toEqual({ "8787/tcp": [{ HostIp: "127.0.0.1", HostPort: String(port) }] });
  expect(State.Health.Status).toBe("healthy");
  const { Processes } = await server.top({ ps_args: "-o pid,uid,args" });
  expect(Processes.filter(([, , args]) => args.includes("main.js")).map(([, uid]) => uid)).toEqual(["1000"]);
  expect((await fetch(`http://127.0.0.1:${port}/console/main.js`)).status).toBe(200);
});

test("keys, backup and restore work as the manual gives them", async () => {
  const { client } = apiAt(`http://127.0.0.1:${port}/v1`, keys.colleague);
  const { id } = await client.conversations.create({ metadata: { kept: "yes" } });

  await runBlock(codeBlock("docs/operations/backups.md", "docker compose down"));
  expect((await client.conversations.retrieve(id)).metadata).toEqual({ kept: "yes" });
});
