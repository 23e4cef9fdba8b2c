import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, containerOf } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { boxOf } from "../support/processes.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { badgesOf, button, consoleFor, shows, typeCommand } from "./support.js";

const server = await serverForFile({ sweep_interval_ms: 500 });
const { newTenant, openConsole } = await consoleFor(server);

const stdoutsOf = (page) => page.locator(".stdout").allTextContents();

test("a double click on New or Run acts once, and a typed command outlives a reload with all its lines", async () => {
  const team = await newTenant();
  const page = await openConsole(team);
  await button(page, "New").dblclick({ delay: 700 });
  await page
    .getByLabel("Command")
    .fill(String.raw`echo one; printf '10%%\r55%%\r99%%\n'; until [ -e go ]; do sleep 0.1; done; echo two`);
  await button(page, "Run").dblclick({ delay: 100 });
  await expect.poll(() => stdoutsOf(page)).toEqual(["one\n99%\n"]);

  await page.reload();
  await expect.poll(() => stdoutsOf(page)).toEqual(["one\n99%\n"]);
  expect(await badgesOf(page)).toEqual(["running"]);
  await typeCommand(page, "touch go");
  await expect.poll(() => badgesOf(page)).toEqual(["exit 0", "exit 0"]);
  expect([await stdoutsOf(page), (await team.client.containers.list()).data.length]).toEqual([["one\n99%\ntwo\n"], 1]);
});

test("an operator stops a model's call and deletes its container, and the transcript tells who did what and when", async () => {
  const team = await newTenant();
  const agent = await withNewKey(server, { name: "the-agent", tenant: team.tenant });
  server.upstream.script(shellStep("seq 50000; sleep 99", "touch next"), { text: "I was stopped." });
  const responding = agent.client.responses.create({ model: "scripted", input: "Count\nsheep.", tools: [AUTO_SHELL] });
  const page = await openConsole(team);
  await page.getByRole("link", { name: "Count sheep." }).click();
  await shows(page.getByRole("log"), "\n49999\n50000\n");
  expect(await badgesOf(page)).toEqual(["running", "queued"]);
  await button(page, "Stop").click();
  const id = containerOf(await responding);
  expect(JSON.stringify(server.upstream.requests.at(-1).body)).toContain(`The key '${team.tenant}' stopped the call.`);
  await typeCommand(page, "rm next");
  await expect.poll(() => badgesOf(page)).toEqual(["interrupted", "not run", "exit 1"]);

  await button(page, "Delete").click();
  await button(page, "Delete it").click();
  await shows(page.getByRole("log"), "The container was deleted.");
  await expect(agent.run(id, "true")).rejects.toMatchObject({
    status: 404,
    message: expect.stringContaining("was deleted at"),
  });

  const later = await openConsole(team);
  await later.getByLabel("Show ended").check();
  await later.getByRole("link", { name: /Count sheep.*Deleted/ }).click();
  await shows(later.getByRole("log"), "I was stopped.");
  const stamps = (within) => later.locator(`${within} .stamp`).allTextContents();
  expect((await stamps(".command")).map((stamp) => stamp.split(" · ")[1])).toEqual([
    "a model, with the key the-agent",
    "a model, with the key the-agent",
    `sent directly by the key ${team.tenant}`,
  ]);
  expect(await stamps(".said")).toEqual(Array(2).fill(expect.stringMatching(/\d{4}, \d+:\d\d:\d\d.* key the-agent$/)));
  const times = await later.locator(".command time").evaluateAll((all) => all.map(({ dateTime }) => dateTime));
  expect(times[1] > times[0]).toBe(true);
});

test("a failed cell, a library's command and a lost sandbox are each told as they are", async () => {
  const team = await newTenant();
  const id = await team.create();
  await team.client.responses.create({
    model: "literal",
    input: "1 / 0",
    tools: [{ type: "code_interpreter", container: id }],
  });
  const box = await boxOf(team, id);
  await box.exec("echo unseen");
  await box.spawn("exit 6");
  await box.spawn("sleep 99");
  const page = await openConsole(team, id);
  await shows(page.getByRole("log"), "goes straight to its caller");
  await expect.poll(() => badgesOf(page)).toContain("exit 6");
  team.exec(id, { commands: ["echo begun; sleep 99", "true"] }).catch(() => {});
  await shows(page.getByRole("log"), "\nbegun");
  await sandboxOf(server.dataDir, id).remove({ force: true });

  await shows(page.getByRole("log"), "The container is lost. Its sandbox was removed");
  expect(await badgesOf(page)).toEqual(["failed", "exit 0", "exit 6", "no longer running", "interrupted", "not run"]);
  await page.getByLabel("Show ended").check();
  await shows(page.getByRole("navigation"), "Lost");
});

test("a command whose server is killed gets an ending", async () => {
  const { start } = installation();
  const first = await start();
  const id = await first.create();
  const page = await openConsole({ ...first, key: API_KEY }, id);
  first.exec(id, { commands: ["echo begun; sleep 99", "true"] }).catch(() => {});
  await shows(page.getByRole("log"), "\nbegun");
  await first.stop("SIGKILL");
  await start(["--port", new URL(first.baseUrl).port]);
  await expect.poll(() => badgesOf(page)).toEqual(["interrupted", "not run"]);
});

test("files are shown by folder, and one is found among more than a list can hold", async () => {
  const team = await newTenant();
  const id = await team.create();
  await team.run(id, "echo hi > report.txt; mkdir node_modules; cd node_modules; seq 10500 | xargs touch");
  const page = await openConsole(team, id);
  await button(page, "Files").click();
  const names = () => page.getByRole("list", { name: "Files" }).locator("code").allTextContents();
  await expect.poll(names).toEqual(["node_modules/", "report.txt"]);
  await button(page, "node_modules/").click();
  await button(page, "Next").click();
  await shows(page.getByRole("main"), "101 to 200 of 10500");
  await page.getByRole("searchbox").fill("9999");
  await page.keyboard.press("Enter");
  await expect.poll(names).toEqual(["9999"]);
  const saving = page.waitForEvent("download");
  await button(page, "Download 9999").click();
  expect((await saving).suggestedFilename()).toBe("9999");
});

test("the busy container comes first by its use, although it was off the screen", async () => {
  const team = await newTenant();
  const ask = (input, more = {}) =>
    team.client.responses.create({ model: "literal", input, tools: [AUTO_SHELL], ...more });
  const busy = containerOf(await ask("timeout 60 sh -c 'while :; do :; done' >/dev/null 2>&1 &"));
  await ask("echo private", { store: false });
  await ask("true", { tools: [{ type: "shell", environment: { type: "container_auto", session: "ticket-7" } }] });

  const page = await openConsole(team, busy);
  await page.setViewportSize({ width: 1280, height: 250 });
  const titles = () => page.locator("nav .name").allTextContents();
  await expect.poll(titles).toEqual(["ticket-7", `literal for ${team.tenant}`, expect.stringMatching(/^timeout 60/)]);
  await page.getByLabel("Sort by").selectOption("CPU");
  await expect.poll(async () => (await titles())[0]).toMatch(/^timeout 60/);
  await team.client.containers.delete(busy);
});

test.for([120, 20])("left open with a rate_limit of %i, the page uses at most a third of it", async (rate_limit) => {
  const team = await newTenant({ rate_limit: String(rate_limit) });
  const page = await openConsole(team, await team.create());
  await page.clock.install();
  await page.reload();
  await shows(page.getByRole("log"), "Nothing has run here yet");
  await page.clock.pauseAt(Date.now() + 5000);

  let [asked, answered] = [0, 0];
  page.on("request", () => asked++).on("requestfinished", () => answered++);
  for (let second = 0; second < 30; second++) {
    await page.clock.runFor(1000);
    await expect.poll(() => answered >= asked, { interval: 10 }).toBe(true);
  }
  expect(asked).toBeGreaterThan(0);
  expect(2 * asked).toBeLessThanOrEqual(rate_limit / 3);
});

test("a policy that denies everything leaves no command box and no terminal", async () => {
  const strict = await serverForTest({ policy: { otherwise: "deny" } });
  const page = await openConsole({ ...strict, key: API_KEY }, await strict.create());
  await shows(page.getByRole("log"), "Nothing has run here yet");
  expect([await page.getByLabel("Command").count(), await button(page, "Terminal").count()]).toEqual([0, 0]);
});
