// Measures how the server's work grows with the length of a session, of an input and of a listing. Linux only.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AUTO_SHELL, collect } from "../test/support/api.js";
import { removeSandboxes } from "../test/support/engine.js";
import { shellStep, startScriptedUpstream } from "../test/support/scripted-upstream.js";
import { spawnServer } from "../test/support/server-process.js";

const ROUNDS = 4;
const TURNS_PER_ROUND = 10;
const TURNS_PER_SAMPLE = ROUNDS * TURNS_PER_ROUND;
const MS_PER_TICK = 10;

const upstream = await startScriptedUpstream();
const dataDir = mkdtempSync(join(tmpdir(), "shellyard-bench-"));
const flags = ["--upstream-url", upstream.url, "--context-window", "128000", "--log-level", "error"];
const { client, create, run, send, pid, stop } = await spawnServer(dataDir, flags);

function cpuMs() {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ");
  return (Number(fields[13]) + Number(fields[14])) * MS_PER_TICK;
}

async function measureCpu(work) {
  const before = cpuMs();
  await work();
  return cpuMs() - before;
}

/** Returns a function that takes a number of turns in a new session. */
async function openSession(history) {
  let link = history === "conversation" ? { conversation: (await client.conversations.create({})).id } : {};
  let turn = 0;
  return async (turns) => {
    for (const last = turn + turns; turn < last; turn++) {
      const request = { model: "m", input: `Do step ${turn}.`, tools: [AUTO_SHELL], ...link };
      const { id } = await client.responses.create(request);
      if (!link.conversation) link = { previous_response_id: id };
    }
  };
}

/**
 * Resolves with the CPU time of a turn around turn 50 and around turn 500. Each turn runs one command. Two sessions are
 * measured by turns, so that a change in the machine's speed affects both alike.
 */
async function compareTurns(history, outputBytes) {
  upstream.respondWith(({ messages }) => {
    upstream.requests.length = 0;
    const command = `yes a line of a build log, number 12 | head -c ${outputBytes}`;
    return messages.at(-1).role === "tool" ? { text: "Done with that." } : shellStep(command);
  });
  const [long, short] = [await openSession(history), await openSession(history)];
  await long(500 - TURNS_PER_SAMPLE / 2);
  await short(50 - TURNS_PER_SAMPLE / 2);
  let [early, late] = [0, 0];
  for (let round = 0; round < ROUNDS; round++) {
    early += (await measureCpu(() => short(TURNS_PER_ROUND))) / TURNS_PER_SAMPLE;
    late += (await measureCpu(() => long(TURNS_PER_ROUND))) / TURNS_PER_SAMPLE;
  }
  return { history, outputBytes, "CPU ms at turn 50": early, "CPU ms at turn 500": late };
}

const manyMessages = (length) =>
  Array.from({ length }, (_, number) => ({ role: "user", content: `message ${number}` }));

async function expectSuccess(answer) {
  const text = await answer.text();
  if (!answer.ok) throw new Error(text);
}

async function largeInput(name, input) {
  upstream.script({ text: "ok" });
  const body = JSON.stringify({ model: "m", input });
  let [isDone, longestWaitMs] = [false, 0];
  const measuring = measureCpu(() => send("POST", "/responses", body).then(expectSuccess)).finally(() => {
    isDone = true;
  });
  for (; !isDone; await sleep(20)) {
    const startedAt = Date.now();
    await client.files.list();
    longestWaitMs = Math.max(longestWaitMs, Date.now() - startedAt);
  }
  return { input: name, "CPU ms": await measuring, "longest wait of another request, ms": longestWaitMs };
}

async function listing(files) {
  const id = await create();
  await run(id, `seq ${files} | xargs touch`);
  return { files, "CPU ms for all pages of 20": await measureCpu(() => collect(client.containers.files.list(id))) };
}

try {
  const sessions = [];
  for (const history of ["chain", "conversation"])
    for (const outputBytes of [20, 3000, 64_000]) sessions.push(await compareTurns(history, outputBytes));
  console.table(sessions);
  await largeInput("warm-up", manyMessages(4000));
  console.table([
    await largeInput("4,000 messages", manyMessages(4000)),
    await largeInput("40,000 messages", manyMessages(40_000)),
    await largeInput("one message of 90 MB", "word ".repeat(18 << 20)),
  ]);
  console.table([await listing(1000), await listing(10_000)]);
} finally {
  await stop();
  await removeSandboxes(dataDir);
  await upstream.close();
  rmSync(dataDir, { recursive: true });
}
