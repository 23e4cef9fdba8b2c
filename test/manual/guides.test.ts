import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { loadSettings } from "../../src/settings/load.js";
import { consoleFor, shows } from "../console/support.js";
import { connect, startNotesServer } from "../mcp/support.js";
import { docker } from "../support/engine.js";
import { promptOf } from "../support/files.js";
import { enterCiProject, imageStandIns, PASSING_REPORT } from "./ci-project.js";
import { startInternet } from "./internet.js";
import { testPage } from "./reader.js";

const internet = await startInternet();
const { openConsole } = await consoleFor();

const LINK = /http:\/\/8000-\S+/;
/** Prints the page that a preview's link leads to, once its program listens. */
const visit = (printed) =>
  `curl -sfL --retry 20 --retry-delay 1 --retry-all-errors --cookie /dev/null '${LINK.exec(printed)[0]}'`;

testPage("docs/guides/from-openai.md", async ({ serve, run, runsIn, api }) => {
  await serve();
  for (const client of ['from "openai"', "@openai/agents", "from agents", "from pydantic_ai"])
    expect(await run(client), client).toContain("Python 3.11");
  expect((await api().client.get("/containers?session=chat-42")).data).toHaveLength(1);
  runsIn("test/clients/codex.test.ts", "model_provider");
});

testPage("docs/guides/from-e2b.md", async ({ configure, start, run, shell, standIns, write }) => {
  standIns["acme/agent:1"] = "node:22-bookworm-slim";
  configure("e2b_templates");
  await start("shellyard serve");
  await run("export E2B_API_URL");
  expect(await run("runCode")).toBe("3\n");
  expect(await shell(visit(await run("getHost")))).toContain("Directory listing");

  write("own.js", 'console.log((await (await (await import("e2b")).Sandbox.create("my-agent")).getInfo()).templateId)');
  expect(await shell("node own.js")).toBe("my-agent\n");
});

testPage("docs/guides/models.md", async ({ run, serve, skip, runsIn, configure, folder }) => {
  expect(await run("shellyard doctor")).toContain("ok    model: qwen3");
  await serve("");
  expect(JSON.parse(await run('"literal"')).output.at(-1).content[0].text).toBe("Linux\n");

  // These upstreams are on the internet, so their settings are only loaded.
  configure("upstreams:");
  const env = { SHELLYARD_CONFIG: `${folder}/shellyard.yaml`, MY_OPENAI_KEY: "a", AZURE_OPENAI_KEY: "b" };
  expect(loadSettings({ env }).upstreams.map(({ name }) => name)).toEqual(["openai", "azure", "azure-dated"]);

  runsIn("test/real-models/manual.test.ts", "ollama serve");
  runsIn("test/real-models/manual.test.ts", "llama-server");
  skip("vllm serve", "It needs a GPU.");
});

testPage("docs/guides/images.md", async ({ serve, stop, start, run, save, standIns, api }) => {
  expect(await run("shellyard images shellyard/data")).toContain("shellyard/data:");
  await serve();
  expect(await run("import OpenAI")).toMatch(/^3\.\d/);
  await stop();

  const image = "shellyard-test/my-tools";
  // The tests' engine has no bridge network.
  Object.assign(standIns, await imageStandIns(), { "docker build": "docker build --network host", "my-tools": image });
  save("Dockerfile", "FROM shellyard/base");
  expect(await run("docker build")).toMatch(/^3\.40\.\d/m);
  onTestFinished(() => docker.getImage(image).remove({ force: true }));
  await start("--allowed-images");
  expect((await api().run(await api().create({ image }), "sqlite3 :memory: 'select 6 * 7'")).stdout).toBe("42\n");
  expect(await run("node --version")).toMatch(/^v\d+/);
});

testPage("docs/guides/long-sessions.md", async ({ serve, stop, save, run, shell, modelRuns, upstream }) => {
  await serve();
  save("ask.js", "import OpenAI");
  modelRuns("git init -q todo");
  expect(await run("Start a to-do app")).toContain("exit_code: 0");
  expect(await run("SPEC.md todo-app")).toMatch(/\?\? SPEC\.md.*\$ git init/s);
  expect(await run("/park")).toMatch(/parked_until.* parked /s);

  await stop();
  await serve();
  modelRuns("cat todo/SPEC.md");
  expect(await run("Implement SPEC.md")).toContain("Items are kept in todo.json.");
  expect(promptOf(upstream.requests[0])).toContain("Start a to-do app");
  expect(await run("MEMORY=2g", "node ask.js Again; shellyard ps")).toMatch(/Items are kept.* 2g /s);

  expect(JSON.parse(await run("/snapshots")).name).toBe("before-rewrite");
  await run("shellyard rm");
  expect(await shell("cat todo/SPEC.md; shellyard ps --json")).toBe("Items are kept in todo.json.\n[]\n");
});

testPage("docs/guides/network.md", async ({ serve, run, shell, take, write, expectShown, env }) => {
  write("corporate.yaml", take("internal_hosts"));
  const { internal_hosts } = loadSettings({
    env: { SHELLYARD_CONFIG: (await shell("realpath corporate.yaml")).trim() },
  });
  expect(internal_hosts.map(({ address }) => address)).toEqual([undefined, "127.0.0.1"]);

  Object.assign(env, internet, { GH_TOKEN: "real-token" });
  await serve();
  expectShown(await run("pip install"), "Successfully installed");
  expect(await run("domain_secrets")).toMatch(/^placeholder_\w+\nsigned in/);
});

testPage("docs/guides/approvals.md", async ({ configure, serve, stop, run, take, write, shell, api }) => {
  configure("approval: operator");
  await serve();
  const { create, exec, run: runCommand } = api();
  const id = await create();
  expect((await runCommand(id, "ls")).outcome.exit_code).toBe(0);
  await expect(runCommand(id, "git push --force")).rejects.toMatchObject({ code: "command_denied" });
  const waiting = runCommand(id, "uname");
  await expect.poll(() => shell("shellyard approvals")).toContain("uname");
  await run("shellyard approvals approve");
  expect((await waiting).stdout).toBe("Linux\n");

  await stop();
  await serve("--approval client");
  expect(await run("mcp_approval_response")).toContain("Linux");

  await stop();
  write("shellyard.yaml", "policy: { allow: [ls], otherwise: deny }");
  await serve();
  await expect(exec(id, JSON.parse(take('"PATH"')))).rejects.toThrow("The variable PATH");
});

testPage("docs/guides/console.md", async ({ serve, run, api }) => {
  await serve();
  await run("seq 3");
  const page = await openConsole(api());
  await page.getByRole("link", { name: "seq 3" }).click();
  await shows(page.getByRole("log"), "1\n2\n3");
});

testPage("docs/guides/inside.md", async ({ serve, run, shell, read }) => {
  await serve();
  expect(await shell(visit(await run("shellyard preview")))).toBe("Hello\n");
  expect(read("index.html")).toBe("Hello\n");
  expect(await run("wc -w")).toBe("2\n");
  expect(await run("shellyard rm --all")).toMatch(/ web .*\ncntr_\w+\n$/);
  expect(await shell(visit(await run("Shellyard.connect")))).toContain("Directory listing");
});

testPage("docs/guides/agent.md", async ({ run, write, read, modelRuns, env }) => {
  // The agent's containers remove themselves.
  env.SHELLYARD_IDLE_MINUTES = "1";
  write(".gitignore", "node_modules\nanswer.txt\n");
  expect(await run("Which Python")).toContain("Python 3.11");
  write("README.md", "teh end\n");
  modelRuns("sed -i s/teh/the/ README.md");
  await run("--apply");
  expect([read("README.md"), read("answer.txt")]).toEqual(["the end\n", expect.stringContaining("exit_code: 0")]);
});

testPage("docs/guides/mcp.md", async ({ take, configure, serve, run, standIns, upstream, env, folder, api }) => {
  const overStdio = await connect(
    new StdioClientTransport({ ...JSON.parse(take('"command"')), env, cwd: folder, stderr: "ignore" }),
    {
      onQuestion: () => ({ action: "accept", content: { approve: true } }),
    },
  );
  expect((await overStdio.run(await overStdio.create(), "uname")).stdout).toBe("Linux\n");

  const notes = await startNotesServer();
  onTestFinished(notes.close);
  standIns["https://mcp.example.com"] = notes.urlOf("");
  Object.assign(env, { SHELLYARD_INTERNAL_HOSTS: notes.host, TICKETS_TOKEN: "ticket-token" });
  configure("mcp_servers");
  await serve();
  upstream.script({ calls: [{ name: "mcp_tickets__add", arguments: { text: "open" } }] }, { text: "One is open." });
  expect(await run("import OpenAI")).toBe("One is open.\n");
  expect([notes.seen.notes, notes.seen.requests[0].headers.authorization]).toEqual([["open"], "Bearer ticket-token"]);

  const { url, headers } = JSON.parse(take('"http"').replace("KEY", api().key));
  const overHttp = await connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  expect((await overHttp.run(await overHttp.create(), "uname")).stdout).toBe("Linux\n");
});

testPage("docs/guides/ci.md", async (reader) => {
  const { run, read, shell } = reader;
  await enterCiProject(reader, internet);
  expect(await run("npm ls")).toContain("postgres@");
  await run("--service");
  expect(read("reports/junit.xml")).toMatch(PASSING_REPORT);
  await run("--cache");
  expect(await shell("tar tf ~/.cache/shellyard/run/*")).toContain("_cacache");
});

testPage("docs/guides/testing.md", async (reader) => {
  await enterCiProject(reader, internet);
  await reader.run("await using");
  expect(reader.read("reports/junit.xml")).toMatch(PASSING_REPORT);

  const query = `
    const client = new (await import("pg")).Client({ host, port, user: "postgres", password: "test" });
    await client.connect();
    console.log((await client.query("select count(*) from orders")).rows[0].count);
    await client.end();
    await db.close();
    await globalThis.yard.close();`;
  expect(await reader.run(["globalThis.yard", "Shellyard.attach"], query)).toBe("0\n");
});
