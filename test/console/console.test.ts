import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, apiAt, stdoutOf } from "../support/api.js";
import { installation } from "../support/installation.js";
import { isParked, park } from "../support/parking.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { button, consoleFor, shows } from "./support.js";

const HTML = `<img src=x onerror="document.title='ran'"><b>bold</b>`;

const server = await serverForFile();
const { newTenant, openConsole } = await consoleFor(server);

async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 40; presses++) {
    if (await locator.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`Tab does not reach ${locator}`);
}

test("an operator approves a command and sees its output, in which HTML stays text", async () => {
  const team = await newTenant({ approval: "operator" });
  const page = await openConsole(team);
  await shows(page.getByRole("navigation"), "Nothing is running");

  server.upstream.script(shellStep(`cat <<'END'\n${HTML}\nEND`), { text: `It printed ${HTML}` });
  const responding = team.client.responses.create({ model: "scripted", input: `Print ${HTML}`, tools: [AUTO_SHELL] });
  const approvals = page.getByRole("region", { name: "Approvals" });
  await shows(approvals, HTML);
  await approvals.getByRole("link").click();
  await button(page, "Approve").click();

  const transcript = page.getByRole("log");
  await expect.poll(() => transcript.locator(".stdout").allTextContents()).toEqual([`${HTML}\n`]);
  for (const words of [`Print ${HTML}`, `approved by ${team.tenant}`, "exit 0", `It printed ${HTML}`])
    await shows(transcript, words);
  expect(stdoutOf(await responding)).toEqual([`${HTML}\n`]);
  expect(await page.locator("main img, main b").count()).toBe(0);
  await expect.poll(() => page.title()).toBe("Shellyard");
});

test("a rejected command does not run, and what could hide in it is spelled out", async () => {
  const team = await newTenant({ approval: "operator" });
  const id = await team.create();
  const page = await openConsole(team);
  const refusal = team.run(id, "touch ran #\u202e", { env: { LD_PRELOAD: "x" } }).catch((error) => error);
  await shows(page.getByRole("article"), '$ touch ran #<U+202E>\nwith env: {"LD_PRELOAD":"x"}');
  await page.getByLabel("Reason").fill("not today");
  await button(page, "Reject").click();
  expect((await refusal).message).toContain("not today");
  expect((await team.client.containers.files.list(id)).data).toEqual([]);
});

test("by keyboard alone: start a container, run a command, watch it live, stop it and delete the container", async () => {
  const team = await newTenant();
  const page = await openConsole(team);
  const press = async (locator) => tabTo(page, locator).then(() => page.keyboard.press("Enter"));
  await press(button(page, "New"));
  await shows(page.getByRole("log"), "Nothing has run here yet");

  await tabTo(page, page.getByLabel("Command"));
  await page.keyboard.type(`python -uc 'b = b"x" * (200 << 20); print("busy"); exec("while True: pass")'\n`);
  await expect.poll(() => page.locator(".stdout").allTextContents()).toEqual(["busy\n"]);
  const reading = (name) => page.getByRole("meter", { name }).evaluate((meter) => meter.value);
  await expect.poll(() => reading("Memory")).toBeGreaterThan(200 << 20);
  await expect.poll(() => reading("CPU")).toBeGreaterThan(0.05);
  await press(button(page, "Stop"));
  await shows(page.getByRole("log"), "cancelled before it finished");

  await press(button(page, "Delete"));
  await press(button(page, "Delete it"));
  await shows(page.getByRole("navigation"), "Nothing is running");
  expect((await team.client.containers.list()).data).toEqual([]);
});

test("a file's name is text, and a page made in a sandbox is saved and never shown", async () => {
  const team = await newTenant();
  const id = await team.create({ name: HTML });
  const page = await openConsole(team);
  await page.getByRole("link", { name: HTML }).click();
  await button(page, "Files").click();
  await shows(page.getByRole("main"), "No files");

  const content = "<script>document.title = 'ran'</script>\n";
  await team.run(id, "cat > '<img src=x>.html'", { stdin: content });
  const saving = page.waitForEvent("download");
  await button(page, "Download <img src=x>.html").click();
  expect(await text(await (await saving).createReadStream())).toBe(content);
  expect([page.context().pages().length, await page.title()]).toEqual([1, "Shellyard"]);
  expect(await page.locator("main img, nav img").count()).toBe(0);
  await expect(page.evaluate((html) => document.body.insertAdjacentHTML("beforeend", html), HTML)).rejects.toThrow(
    "TrustedHTML",
  );
});

test("watching keeps no container alive", async () => {
  const team = await newTenant();
  const page = await openConsole(team);
  const id = await team.create({ expires_after: { minutes: 0.1 } });
  await page.goto(`${page.url()}#${id}`);
  await shows(page.getByRole("log"), "has expired");
  expect(await page.getByLabel("Command").count()).toBe(0);
  await page.getByLabel("Show ended").check();
  await shows(page.getByRole("navigation"), "Expired");
});

test("a parked container is shown as such, and only a command wakes it", async () => {
  const team = await newTenant();
  const id = await team.create();
  await team.run(id, "echo kept > a");
  await park(team, id);
  const page = await openConsole(team);
  await page.goto(`${page.url()}#${id}`);
  await shows(page.getByRole("navigation"), "Parked");
  await shows(page.getByRole("log"), "echo kept > a");
  expect(await isParked(team, id)).toBe(true);

  await page.getByLabel("Command").fill("tr a-z A-Z < a");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("log"), "KEPT");
});

test("a wrong key and a revoked key are told so", async () => {
  const page = await openConsole({ ...server, key: "wrong" });
  await shows(page.getByRole("alert"), "does not know that key");
  const team = await newTenant();
  await page.getByLabel("API key").fill(team.key);
  await button(page, "Sign in").click();
  await button(page, "Sign out").waitFor();
  await team.revoke();
  await shows(page.locator("form").getByRole("alert"), "no longer accepts");
});

test("the page says when the server is away, and goes on when it is back", async () => {
  const { start } = installation();
  const first = await start();
  const id = await first.create();
  await first.run(id, "echo before");
  const page = await openConsole({ ...first, key: API_KEY });
  await page.getByRole("link").click();
  await shows(page.getByRole("log"), "exit 0");

  await first.stop();
  await shows(page.getByRole("alert").first(), "The server does not answer");
  await start(["--port", new URL(first.baseUrl).port]);
  await apiAt(first.baseUrl).run(id, "echo after");
  await expect.poll(() => page.locator(".stdout").allTextContents()).toEqual(["before\n", "after\n"]);
  await expect.poll(() => page.getByRole("alert").count()).toBe(0);
});

test("it follows the system's light or dark mode", async () => {
  const page = await openConsole(await newTenant());
  const redOf = (property) =>
    page.evaluate((name) => Number(/\d+/.exec(getComputedStyle(document.body)[name])), property);
  expect((await redOf("backgroundColor")) - (await redOf("color"))).toBeGreaterThan(150);
  await page.emulateMedia({ colorScheme: "dark" });
  expect((await redOf("color")) - (await redOf("backgroundColor"))).toBeGreaterThan(150);
});
