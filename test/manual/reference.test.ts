import { expect } from "vitest";
import { loadSettings } from "../../src/settings/load.js";
import { AUTO_SHELL } from "../support/api.js";
import { zipOf } from "../support/files.js";
import { shellStep } from "../support/scripted-upstream.js";
import { imageStandIns } from "./ci-project.js";
import { testPage } from "./reader.js";

testPage("docs/troubleshooting.md", async ({ run, env, upstream }) => {
  env.SHELLYARD_UPSTREAM_URL = upstream.url;
  expect(await run("shellyard doctor")).toContain("ok    model: qwen3");
});

testPage("docs/architecture.md", async ({ serve, run, skip }) => {
  await serve();
  expect(JSON.parse(await run("curl")).output.map(({ type }) => type)).toEqual([
    "shell_call",
    "shell_call_output",
    "message",
  ]);
  skip("the sandbox", "It is a diagram.");
});

testPage("docs/reference/compatibility.md", async ({ serve, run, expectShown, upstream }) => {
  await serve();
  expect(await run("openapi.json")).toContain("/responses\n");
  upstream.script({ calls: [{ name: "sql", arguments: { input: "SELECT count(*) FROM users" } }] });
  expect(await run("import OpenAI")).toBe("custom_tool_call SELECT count(*) FROM users\n");
  expectShown(await run('"files"'), "unknown_field");
});

testPage("docs/reference/shell.md", async ({ serve, run, take, shell, expectShown, api }) => {
  await serve();
  expectShown(await run("echo hi"), '"output"');
  expectShown(await run("seq 1000"), "characters omitted");

  const before = String.raw`touch old.py; printf 'def greet():\n    print("hi")\n' > app.py`;
  const results = await api().exec((await shell("echo $ID")).trim(), {
    commands: [before, take("apply_patch"), "ls; python -c 'import app; app.greet()'"],
  });
  expect(results[2].stdout).toBe("app.py\nnotes.md\nhello\n");
});

testPage("docs/reference/parking.md", async ({ serve, run, upstream }) => {
  await serve();
  upstream.respondWith(() => (upstream.requests.length <= 10 ? shellStep("true") : { text: "Fixed." }));
  const printed = await run(
    ["import OpenAI", "/park", "memory_limit", "max_steps"],
    "console.log(response.output_text);",
  );
  expect(printed).toMatch(/^kept\n\nrunning \d{4}-.*\nFixed\.\n$/);
  expect(await run("shellyard ps")).toMatch(/ 2g .*\$ cat note.*\ncntr_\w+\n$/s);
});

testPage("docs/reference/files.md", async ({ serve, run, take, write }) => {
  await serve();
  expect(await run("names.txt")).toBe("a\nb\n\n");
  write("csv-report.zip", await zipOf({ "csv-report/SKILL.md": take("description:") }));
  expect(await run("skills.create")).toMatch(/^csv-report-\w{32}\n/);
});

testPage("docs/reference/code-interpreter.md", async ({ serve, run }) => {
  await serve();
  expect(await run("import OpenAI")).toBe("42 data:image/png;base64,\n");
});

testPage("docs/reference/processes.md", async ({ serve, run, expectShown }) => {
  await serve();
  expectShown(await run("read name"), '"next"');
  expect(await run("new WebSocket")).toBe("Hello, Ada\n");
});

testPage("docs/reference/previews.md", async ({ serve, stop, run, shell, configure, expectShown }) => {
  await serve();
  expectShown(await run("/previews"), '"prev_');
  await expect.poll(() => shell("api /containers/$ID/ports/8000")).toContain('"open":true');
  expect(await run("x-shellyard-preview-token")).toContain("Directory listing");

  await stop();
  configure("preview_domain");
  await serve();
  expect(await shell("shellyard preview $ID 8000")).toMatch(/^https:\/\/8000-\w+\.preview\.example\.net\//);
});

testPage("docs/reference/services.md", async ({ serve, run }) => {
  await serve();
  expect(await run('"links"')).toContain("HTTP/1.0 200 OK");
});

testPage("docs/reference/snapshots.md", async ({ serve, run }) => {
  await serve();
  expect(await run("snapshot_id")).toMatch(/hello\n$/);
});

testPage("docs/reference/upstreams.md", async ({ configure, serve, upstream, api }) => {
  configure("upstreams:");
  await serve("");
  upstream.script({ text: "Hello." });
  await api().client.responses.create({ model: "fast", input: "Hello?" });
  expect(upstream.requests[0].body.model).toBe("qwen3");
});

testPage("docs/reference/context.md", async ({ serve, run, configure, expectShown, folder }) => {
  await serve();
  expectShown(await run("/environment"), '"os"');
  configure("compaction:");
  const { compaction } = loadSettings({ env: { SHELLYARD_CONFIG: `${folder}/shellyard.yaml` } });
  expect(compaction).toEqual(loadSettings({ env: {} }).compaction);
});

testPage("docs/reference/repairs.md", async ({ serve, take, shell, upstream, api }) => {
  await serve();
  const [, name, text] = /^(\S+) (.*)/.exec(take("functions.shell"));
  upstream.script({ calls: [{ name, arguments: text }] }, { text: "Done." });
  const { id, output } = await api().client.responses.create({ model: "qwen3", input: "Go.", tools: [AUTO_SHELL] });
  expect(output[0].action).toMatchObject({ commands: ["echo a"], timeout_ms: 5000 });
  expect(await shell(`shellyard log ${id}`)).toMatch(/tool_name.*argument_name.*argument_type/s);
});

testPage("docs/reference/settings.md", async ({ configure, serve, api }) => {
  configure("memory: 2g");
  await serve();
  expect(await api().client.containers.create({ name: "demo" })).toMatchObject({
    memory_limit: "2g",
    network_policy: { allowed_domains: expect.arrayContaining(["pypi.org"]) },
  });
});

testPage("docs/reference/run.md", async ({ run, read, write, shell, standIns }) => {
  Object.assign(standIns, await imageStandIns());
  await shell("rm -r node_modules");
  await run("files.txt");
  expect(read("files.txt")).toBe("files.txt\npackage.json\n");

  write("package.json", JSON.stringify({ scripts: { test: "id -un; pwd" } }));
  write("Dockerfile", "FROM node:22-bookworm-slim AS test\nWORKDIR /app\nUSER node\nFROM test\nUSER root\n");
  expect(await run("--build")).toContain("\nnode\n/app\n");

  write("schema.sql", "create table orders as select 1");
  expect(await run("--service")).toMatch(/count\s+-+\s+1\n/);
});

testPage("docs/reference/library.md", async ({ run }) => expect(await run("Shellyard.embedded")).toBe("42\n\n"));

testPage("docs/reference/turn-log.md", async ({ serve, run, expectShown }) => {
  await serve();
  expectShown(await run("shellyard log"), "user: echo hi");
});
