import { on, once } from "node:events";
import { Sandbox } from "@e2b/code-interpreter";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { Shellyard } from "../../src/client/shellyard.js";
import { randomHex } from "../../src/protocol/ids.js";
import { agentSetUp } from "../cli/support.js";
import { connect, overHttp } from "../mcp/support.js";
import { API_KEY, AUTO_SHELL, exited } from "../support/api.js";
import { e2bAt } from "../support/e2b.js";
import { folderWith } from "../support/folder.js";
import { startProcess } from "../support/processes.js";
import { shellyard } from "../support/run-program.js";
import { shellStep } from "../support/scripted-steps.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const policy = { deny: ["forbidden"] };
const server = await serverForFile({ policy });
const { baseUrl, client, upstream, dataDir } = server;

const named = (container_id) => [{ type: "shell", environment: { type: "container_reference", container_id } }];
const service = (command) => ({ command: ["sh", "-c", `cd /mnt/data && ${command}`] });

/** The model makes one call. If the call is refused, this fails with what the model was told. */
async function asModel(call, respond) {
  upstream.script({ calls: [call] }, { text: "done" });
  await respond();
  const { content } = upstream.requests[1].body.messages.at(-1);
  if (content.includes("Nothing was run")) throw new Error(content);
}
const shellCall = (command) => shellStep(command).calls[0];

/** Each way in runs a shell command, and fails if it is refused. `via` is its name in the turn log. */
const WAYS_IN = {
  "the shell tool": {
    via: "response",
    run: (command) =>
      asModel(shellCall(command), () => client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL] })),
  },
  "the shell tool over a WebSocket": {
    via: "response",
    run: (command) =>
      asModel(shellCall(command), async () => {
        const socket = new WebSocket(`${baseUrl.replace("http", "ws")}/responses`, {
          headers: { authorization: `Bearer ${API_KEY}` },
        });
        onTestFinished(() => socket.close());
        const request = { type: "response.create", model: "m", input: "go", tools: named(await server.create()) };
        if (socket.readyState !== socket.OPEN) await once(socket, "open");
        socket.send(JSON.stringify(request));
        for await (const [data] of on(socket, "message")) if (JSON.parse(data).type === "response.completed") break;
      }),
  },
  Python: {
    via: "response",
    run: (command) =>
      asModel({ name: "python", arguments: { code: `import os; os.system("${command}")` } }, () =>
        client.responses.create({
          model: "m",
          input: "go",
          tools: [{ type: "code_interpreter", container: { type: "auto" } }],
        }),
      ),
  },
  exec: { via: "exec", status: 403, run: async (command) => server.run(await server.create(), command) },
  "raw exec": {
    via: "raw_exec",
    status: 403,
    async run(command) {
      const box = await Shellyard.connect({ baseUrl, apiKey: API_KEY }).create();
      await box.exec(command);
    },
  },
  "a process": {
    via: "process",
    status: 403,
    run: async (command) => startProcess(server, await server.create(), { command }),
  },
  "an E2B command": {
    via: "process",
    run: async (command) => (await Sandbox.create("base", e2bAt(server))).commands.run(command, { cwd: "/mnt/data" }),
  },
  "E2B's runCode": {
    via: "e2b",
    run: async (command) =>
      (await Sandbox.create("base", e2bAt(server))).runCode(`import os; os.system("cd /mnt/data; ${command}")`),
  },
  MCP: {
    via: "mcp",
    async run(command) {
      const { create, run } = await connect(overHttp(server));
      await run(await create(), command);
    },
  },
  "a container's service": {
    via: "service",
    status: 403,
    run: (command) => server.create({ service: service(command) }),
  },
  "an automatic container's service": {
    via: "service",
    status: 403,
    run: (command) =>
      client.responses.create({
        model: "literal",
        input: "true",
        tools: [{ type: "shell", environment: { type: "container_auto", service: service(command) } }],
      }),
  },
};

const recordsWith = async (dir, word) =>
  (await turnLogOf(dir)).filter(({ commands }) => commands?.join().includes(word));

async function expectLoggedWithResult(dir, word, via) {
  const [command, ...others] = await recordsWith(dir, word);
  expect([command, others]).toMatchObject([{ type: "command", via }, []]);
  const results = (await turnLogOf(dir)).filter(({ type, call }) => type === "result" && call === command.call);
  expect(results).toMatchObject([
    ["service", "process"].includes(via) ? { status: "started" } : { outcome: exited(0) },
  ]);
  return command.session;
}

describe.for(Object.entries(WAYS_IN))("through %s", ([, { via, status, run }]) => {
  test("a denied command is refused, logged and not run", async () => {
    const word = randomHex(12);
    const refusal = await run(`touch ${word}; : forbidden`).catch((error) => error);
    expect(refusal).toMatchObject({
      message: expect.stringContaining("/forbidden/"),
      ...(status && { status, code: "command_denied" }),
    });

    const records = await recordsWith(dataDir, word);
    expect(records).toMatchObject([{ type: "denial" }]);
    const listing = await server.run(records[0].session, "ls").catch((error) => error);
    expect(listing).toMatchObject(via === "service" ? { status: 404 } : { stdout: "", outcome: exited(0) });
  });

  test("an allowed command runs, and is logged with its result", async () => {
    const word = randomHex(12);
    await run(`touch ${word}`);
    const id = await expectLoggedWithResult(dataDir, word, via);
    await expect.poll(async () => (await server.run(id, "ls")).stdout).toBe(`${word}\n`);
  });
});

test("through `shellyard run`, a denied command is refused and an allowed one is logged", async () => {
  const run = (command) =>
    shellyard(["run", "--url", baseUrl, "--api-key", API_KEY, "--", command], { cwd: folderWith() });
  expect(await run("echo by-run forbidden")).toMatchObject({
    code: 125,
    stdout: "",
    stderr: expect.stringContaining("/forbidden/"),
  });
  expect(await run("echo run-allowed")).toMatchObject({ code: 0, stdout: "run-allowed\n" });
  await expectLoggedWithResult(dataDir, "run-allowed", "raw_exec");
});

test("through `shellyard agent`, a denied command is refused and an allowed one is logged", async () => {
  const agent = await agentSetUp(folderWith({ "shellyard.yaml": JSON.stringify({ policy }) }));
  agent.upstream.script(shellStep("touch made; : forbidden"), shellStep("test ! -e made"), { text: "done" });
  expect((await agent.run([...agent.scripted, "--yes", "go"])).code).toBe(0);
  expect(await recordsWith(agent.dataDir, "forbidden")).toMatchObject([{ type: "denial" }]);
  await expectLoggedWithResult(agent.dataDir, "test ! -e made", "response");
});

test("an allow list cannot be passed by putting another program first on the PATH", async () => {
  const strict = await serverForTest({ policy: { allow: ["ls", "cp"], otherwise: "deny" } });
  const id = await strict.create();
  await strict.run(id, "cp /bin/echo ls");
  await expect(strict.run(id, "ls other", { env: { PATH: "/mnt/data" } })).rejects.toMatchObject({ status: 403 });
  expect((await strict.run(id, "ls", { env: { COLOUR: "no" } })).stdout).toBe("ls\n");
  await expect(strict.create({ service: true })).rejects.toThrow("'service.command'");
});

test("a service waits for an operator, and has no container until it is approved", async () => {
  const overseen = await serverForTest({ approval: "operator" });
  const decide = async (approve) => {
    const pending = async () => (await overseen.client.get("/approvals?status=pending")).data;
    await expect.poll(pending).toMatchObject([{ name: "service", commands: ["sleep 60"] }]);
    expect((await overseen.client.containers.list()).data).toEqual([]);
    await overseen.client.post(`/approvals/${(await pending())[0].id}`, { body: { approve } });
  };
  const create = () => overseen.create({ service: { command: ["sleep", "60"] } }).catch((error) => error);

  expect((await Promise.all([create(), decide(false)]))[0]).toMatchObject({ status: 403, code: "command_rejected" });
  const [id] = await Promise.all([create(), decide(true)]);
  expect(await overseen.client.get(`/containers/${id}/service`)).toMatchObject({ running: true });
});

test("the log tells Python code that succeeded from code that raised or timed out", async () => {
  const quick = await serverForTest({ command_timeout_ms: 1500 });
  const calls = ["1", "1 / 0", "import time; time.sleep(60)"].map((code) => ({ name: "python", arguments: { code } }));
  quick.upstream.script({ calls }, { text: "done" });
  await quick.client.responses.create({
    model: "m",
    input: "go",
    tools: [{ type: "code_interpreter", container: { type: "auto" } }],
  });
  expect((await turnLogOf(quick.dataDir)).flatMap(({ outcome }) => outcome ?? [])).toEqual([
    exited(0),
    exited(1),
    { type: "timeout" },
  ]);
});

test("a command that is given as words meets the policy with and without its quotes", async () => {
  const strict = await serverForTest({
    policy: { deny: ["git push"], allow: ["echo ok", "'echo' 'quoted'"], otherwise: "deny" },
  });
  await using yard = Shellyard.connect({ baseUrl: strict.baseUrl, apiKey: API_KEY });
  const box = await yard.create();
  await expect(box.exec(["git", "push"])).rejects.toThrow("/git push/");
  expect((await box.exec(["echo", "ok"])).stdout).toBe("ok\n");
  expect((await box.exec(["echo", "quoted"])).stdout).toBe("quoted\n");
  await expect(box.spawn(["git", "push"])).rejects.toThrow("/git push/");
  expect(await (await box.spawn(["echo", "quoted"])).wait()).toMatchObject({ exitCode: 0 });
});
