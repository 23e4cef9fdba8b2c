/**
 * Records what a release stores and offers, for the tests beside this file.
 * Usage: npm run record-release -- CHECKOUT, where CHECKOUT is a built clone of the released commit.
 */
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { toFile } from "openai";
import { agentDataDirs } from "../../src/turn-log/files.js";
import { sha256 } from "../../src/util/hash.js";
import { API_KEY, apiAt, collect } from "../support/api.js";
import { query, removeSandboxes } from "../support/engine.js";
import { runProgram } from "../support/run-program.js";
import { shellStep } from "../support/scripted-steps.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";
import { newDataDir } from "../support/server.js";
import { spawnServer } from "../support/server-process.js";
import { turnLogOf } from "../support/turn-log.js";

const checkout = resolve(process.argv[2]);
const cli = join(checkout, "dist/cli/main.js");
const inCheckout = (program, ...args) => execFileSync(program, args, { cwd: checkout, maxBuffer: 1 << 28 });
const target = join("test/fixtures/releases", String(inCheckout("git", "rev-parse", "--short=7", "HEAD")).trim());
mkdirSync(target, { recursive: true });

const dataDir = newDataDir();
const upstream = await startScriptedUpstream();
const KEEP_FOR_EVER = ["--retention-days", "36500"];
const command = async (...args) => {
  const env = { SHELLYARD_DATA_DIR: dataDir, SHELLYARD_RETENTION_DAYS: KEEP_FOR_EVER[1] };
  const { code, stdout, stderr } = await runProgram(process.execPath, [cli, ...args], { env, cwd: dataDir });
  if (code !== 0) throw new Error(stderr);
  return stdout;
};

const { key } = JSON.parse(
  await command("keys", "create", "team", "--tenant", "team", "--set", "approval=client", "--json"),
);
const server = await spawnServer(
  dataDir,
  [...KEEP_FOR_EVER, "--upstream-url", upstream.url],
  { SHELLYARD_API_KEY: API_KEY },
  cli,
);
const { client, run, send } = apiAt(server.baseUrl, key);

const file = await client.files.create({
  file: await toFile(Buffer.from("a stored file"), "note.txt"),
  purpose: "user_data",
});
const manifest = Buffer.from("---\nname: greet\ndescription: Greets.\n---\nSay hello.\n");
const skill = await client.skills.create({ files: [await toFile(manifest, "greet/SKILL.md")] });
const container = await client.containers.create({
  name: "recorded",
  shell_mode: "persistent",
  env: { WORD: "stored" },
  file_ids: [file.id],
  skills: [{ type: "skill_reference", skill_id: skill.id }],
  network_policy: { type: "allowlist", allowed_domains: ["allowed.test"] },
  service: { command: ["sh", "-c", "echo serving; sleep 600"] },
});
await run(container.id, "echo in-snapshot > kept");
const snapshot = await client.post(`/containers/${container.id}/snapshots`, { body: { name: "recorded" } });

const tools = [{ type: "shell", environment: { type: "container_reference", container_id: container.id } }];
upstream.script(
  { reasoning: "Thinking.", ...shellStep("echo first-output") },
  { text: "first answer" },
  { text: "a summary" },
  { text: "in a conversation" },
  { text: "in the background" },
  { text: "agent answer" },
);
const asked = await client.responses.create({ model: "m", input: "first question", tools });
const approval = { type: "mcp_approval_response", approval_request_id: asked.output.at(-1).id, approve: true };
const answered = await client.responses.create({
  model: "m",
  previous_response_id: asked.id,
  input: [approval],
  tools,
});
const compaction = (await client.responses.compact({ model: "m", previous_response_id: answered.id })).output.at(-1);
const conversation = await client.conversations.create({ metadata: { topic: "recorded" } });
await client.responses.create({ model: "m", input: "hello", conversation: conversation.id });
const background = (
  await collect(await client.responses.create({ model: "m", input: "later", background: true, stream: true }))
)[0].response;

const paths = [
  ...[asked, answered, background].map(({ id }) => `/responses/${id}`),
  `/responses/${answered.id}/input_items`,
  `/conversations/${conversation.id}`,
  `/conversations/${conversation.id}/items`,
  "/files",
  "/skills",
  `/skills/${skill.id}/versions`,
  "/snapshots",
  "/approvals",
];
const downloads = [
  `/files/${file.id}/content`,
  `/snapshots/${snapshot.id}/content`,
  `/responses/${background.id}?stream=true`,
];
const byPath = async (all, read) =>
  Object.fromEntries(await Promise.all(all.map(async (path) => [path, await read(await send("GET", path))])));
const { status: _, last_active_at: __, ...containerOptions } = container;
const recorded = {
  key,
  answers: { ...(await byPath(paths, (reply) => reply.json())), [`/containers/${container.id}`]: containerOptions },
  digests: await byPath(downloads, async (reply) => sha256(Buffer.from(await reply.arrayBuffer()))),
  responseId: answered.id,
  snapshotId: snapshot.id,
  skillId: skill.id,
  compaction,
  container: {
    id: container.id,
    config: query(dataDir, "select config from containers where id = ?", container.id)[0].config,
  },
  turnLogLength: (await turnLogOf(dataDir)).length,
};
await server.stop();
await removeSandboxes(dataDir);

await command("agent", "--upstream", upstream.url, "--model", "m", "--yes", "agent question");
for (const dir of agentDataDirs(dataDir)) await removeSandboxes(dir);
await upstream.close();

const write = (name, content) => writeFileSync(join(target, name), content);
write("recorded.json", `${JSON.stringify(recorded, null, 2)}\n`);
write("surface.txt", inCheckout(process.execPath, resolve("test/release/list-surface.js")));
write("supervisor.cjs.gz", gzipSync(readFileSync(join(checkout, "dist/supervisor.cjs"))));
write("backup.tar.gz", gzipSync(inCheckout(process.execPath, cli, "backup", "-", "--data-dir", dataDir)));
write("data-folder.tar.gz", inCheckout("tar", "-czf", "-", "--numeric-owner", "-C", dataDir, "."));
rmSync(dataDir, { recursive: true });
