import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { copyCheckout, envOutsideCheckout, packTarball } from "../install/packages.js";
import { API_KEY } from "../support/api.js";
import { promptOf } from "../support/files.js";
import { folderWith } from "../support/folder.js";
import { runProgram } from "../support/run-program.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { imageStandIns, PASSING_REPORT } from "./ci-project.js";
import { startInternet } from "./internet.js";
import { withStandIns } from "./markdown.js";

const { baseUrl, client, upstream } = await serverForFile();
const internet = await startInternet();

const runExample = (name, args, cwd) =>
  runProgram("node", [resolve("examples", name), "qwen3", ...args], {
    cwd,
    env: { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: API_KEY },
  });

test("the coding agent prints a patch that mends the project, and leaves no container", async () => {
  const project = folderWith({ "add.py": "def add(a, b):\n    return a - b\n", ".gitignore": "__pycache__\n" });
  const check = "python -c 'from add import add; print(add(40, 2))'";
  const edit = "*** Begin Patch\n*** Update File: add.py\n-    return a - b\n+    return a + b\n*** End Patch";
  upstream.script(shellStep(check), shellStep(`apply_patch '${edit}'`, "git commit -qam Fix; echo new > NOTES"), {
    text: "Mended.",
  });

  const { code, stdout, stderr } = await runExample("coding-agent.js", [project, "Mend add."]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^\$ python -c.*\nMended\.\n$/s)]);
  expect(promptOf(upstream.requests[1])).toContain("38");
  expect(await runProgram("git", ["apply"], { cwd: project, input: stdout })).toMatchObject({ code: 0 });
  expect(["add.py", "NOTES"].map((name) => readFileSync(join(project, name), "utf8"))).toEqual([
    expect.stringContaining("a + b"),
    "new\n",
  ]);
  expect((await client.containers.list()).data).toEqual([]);
});

test("the data analyst answers from the spreadsheet, saves the chart and leaves nothing", async () => {
  upstream.respondWith((body) => {
    const last = body.messages.findLast(({ role }) => role === "tool");
    if (last) return { text: last.content };
    const [path] = /\/mnt\/data\/\S+\.xlsx/.exec(promptOf({ body }));
    const code = `import pandas\ntotals = pandas.read_excel("${path}").groupby("Region").Revenue.sum()\ntotals.plot.bar()\ntotals.idxmax()`;
    return { calls: [{ name: "python", arguments: { code } }] };
  });
  const cwd = folderWith();
  const result = await runExample("data-analyst.js", [resolve("examples/sales.xlsx"), "Which region sold most?"], cwd);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("'West'") });
  const [chart] = readdirSync(join(cwd, "results"));
  expect(readFileSync(join(cwd, "results", chart), "latin1")).toMatch(/^\x89PNG.*IEND/s);
  expect([(await client.containers.list()).data, (await client.files.list()).data]).toEqual([[], []]);
});

test("the CI job's steps install the package, and test the project against PostgreSQL", async () => {
  const [cwd, RUNNER_TEMP] = [folderWith(), folderWith()];
  cpSync("examples/ci-job", cwd, { recursive: true });
  const workflow = withStandIns(readFileSync(join(cwd, "workflow.yml"), "utf8"), {
    ...(await imageStandIns()),
    "${{ vars.SHELLYARD_PACKAGE }}": await packTarball(await copyCheckout(folderWith())),
  });
  for (const step of parse(workflow).jobs.test.steps.filter(({ run }) => run)) {
    const env = { ...envOutsideCheckout, ...internet, ...step.env, RUNNER_TEMP, CI: "true" };
    expect(await runProgram("bash", ["-ec", step.run], { cwd, env }), step.name).toMatchObject({ code: 0 });
  }
  expect(readFileSync(join(cwd, "reports/junit.xml"), "utf8")).toMatch(PASSING_REPORT);
  expect(readdirSync(RUNNER_TEMP)).toContain("npm-cache.tar");
});
