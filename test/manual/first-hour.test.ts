import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { consoleFor, shows } from "../console/support.js";
import { copyCheckout } from "../install/packages.js";
import { promptOf } from "../support/files.js";
import { shellStep } from "../support/scripted-upstream.js";
import { imageStandIns } from "./ci-project.js";
import { startInternet } from "./internet.js";
import { testPage } from "./reader.js";

// These pages begin in a clone. The README gets it with nothing installed.
const clone = await copyCheckout(mkdtempSync(join(tmpdir(), "shellyard-test-")));
afterAll(() => rmSync(clone, { recursive: true }));
const internet = await startInternet();
const { openConsole } = await consoleFor();

testPage(
  "README.md",
  async ({ start, run, take, shell, env, standIns }) => {
    const printed = await start("npm run demo");
    expect(printed).toContain("stdout | 42");
    env.SHELLYARD_API_KEY = /API key +(\S+)/.exec(printed)[1];
    expect(await run("import OpenAI")).toContain("Python 3.11");
    expect(await run('from "e2b"')).toContain("Python 3.11");

    await run("npm link");
    Object.assign(env, internet);
    Object.assign(standIns, await imageStandIns());
    // The project's tests need a database, so all that this run shows of them is that they begin.
    expect(await shell(`cd examples/ci-job; ! ${take("shellyard run")}`)).toMatch(/added 1 package.*ECONNREFUSED/s);
    expect(await run("export OPENAI_BASE_URL", "echo $OPENAI_API_KEY")).toBe(`${env.SHELLYARD_API_KEY}\n`);
  },
  { clone },
);

const PLOT = `import glob, pandas, humanize, matplotlib.pyplot as plt
totals = pandas.read_excel(glob.glob("*.xlsx")[0]).groupby("Region").Revenue.sum()
plt.bar_label(plt.bar(totals.index, totals), map(humanize.intword, totals))
plt.savefig("chart.png")
print(totals.idxmax(), "sold most.")`;

/** A model that does as the tutorial asks, and gives up if pip fails. */
function analyse({ messages }) {
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  if (results.length === 0) return shellStep("pip install humanize");
  if (!results[0].includes("Successfully installed")) return { text: "PyPI seems to be down." };
  if (results.length === 1) return shellStep(`python -c '${PLOT}'`);
  return { text: `${results[1]} [The chart](sandbox:/mnt/data/chart.png)` };
}

testPage(
  "docs/tutorial.md",
  async ({ run, start, save, take, skip, runsIn, expectShown, upstream, env, api }) => {
    await run("npm install");
    runsIn("test/real-models/manual.test.ts", "ollama serve");
    skip("ollama pull", "It needs Ollama's registry.");
    expectShown(await run("shellyard doctor"), "ok    engine");
    Object.assign(env, internet);
    await start("shellyard serve");
    await run("export OPENAI_BASE_URL");

    save("analyst.js", "import OpenAI");
    upstream.respondWith(analyse);
    const printed = await run("analyst.js pypi\n");
    expectShown(printed, "$ pip install");
    expect(printed).toContain("West sold most.");
    expect(promptOf(upstream.requests[0])).toMatch(/\/mnt\/data\/\S+sales\.xlsx/);
    expect(readFileSync(join(clone, "chart.png"), "latin1")).toMatch(/^\x89PNG.*IEND/s);

    expect(await run("analyst.js pypi.org")).not.toContain("Saved");
    const page = await openConsole(api());
    await page.getByRole("link", { name: "Which region sold most?" }).first().click();
    const failed = page.locator(".command", { has: page.locator(".badge.bad", { hasText: "exit 1" }) });
    await shows(failed, take("[shellyard]").trim());

    expect((await run("shellyard rm")).match(/cntr_/g)).toHaveLength(2);
  },
  { clone },
);

testPage(
  "CONTRIBUTING.md",
  async ({ run, shell }) => {
    await shell("git clean -fq");
    expect(await run("npm run check")).toMatch(/Tests +\d+ passed/);
  },
  { clone },
);

testPage(
  "docs/operations/performance.md",
  async ({ run }) => expect(await run("npm run bench")).toMatch(/stateless.*×/),
  { clone },
);
