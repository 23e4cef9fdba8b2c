import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { installation } from "../support/installation.js";
import { makePreview, startEcho, waitForPort } from "../support/previews.js";
import { boxOf } from "../support/processes.js";
import { serverForFile } from "../support/server.js";
import { button, consoleFor, shows } from "./support.js";

const server = await serverForFile();
const { newTenant, newPage, openConsole } = await consoleFor(server);

const screenOf = (page) => page.locator(".xterm-rows");
const linesOf = async (page) => (await screenOf(page).locator("> div").allTextContents()).map((line) => line.trim());

async function openTerminal(page) {
  await button(page, "Terminal").click();
  await button(page, "New terminal").click();
  await shows(screenOf(page), "$");
}

test("a full-screen program fills the terminal, follows its size and its keys, and outlives a reload", async () => {
  const team = await newTenant();
  const id = await team.create();
  const page = await openConsole(team, id);
  await openTerminal(page);
  await page.keyboard.type("seq -f 'line %g é' 500 > lines; less lines\n");
  const showsPageFrom = (first) =>
    expect
      .poll(async () => (await linesOf(page)).slice(0, -1))
      .toSatisfy((lines) => lines.length > 10 && lines.every((line, row) => line === `line ${first + row} é`));
  await showsPageFrom(1);
  await page.keyboard.press("ArrowDown");
  await showsPageFrom(2);

  const rows = (await linesOf(page)).length;
  await page.setViewportSize({ width: 1280, height: 1000 });
  await expect.poll(async () => (await linesOf(page)).length).toBeGreaterThan(rows);
  await page.keyboard.type("/line 300\n");
  await showsPageFrom(300);
  await page.reload();
  await showsPageFrom(300);
  await page.keyboard.type("q");
  await shows(screenOf(page), "less lines");

  await page.keyboard.type("yes\n");
  await shows(screenOf(page), "y\ny\ny");
  await page.keyboard.press("Control+c");
  await page.keyboard.type("exit\n");
  await shows(page.getByRole("status"), "exit code 130");

  await button(page, "New terminal").click();
  await shows(page.getByRole("status"), "Connected");
  await page.keyboard.press("Control+Alt+q");
  expect(await page.evaluate(() => document.activeElement.tagName)).toBe("MAIN");
  await button(page, "Sign out").click();
  await expect
    .poll(() => team.client.get(`/containers/${id}/processes`))
    .toMatchObject({ data: [{ status: "ended" }] });
});

test("a terminal answers a prompt across a kill -9 of the server", async () => {
  const { start } = installation();
  const first = await start();
  const page = await openConsole({ ...first, key: API_KEY }, await first.create());
  await openTerminal(page);
  await page.keyboard.type(`clear; read -rp "$(echo Name)? " name; echo "Hello, $name"\n`);
  await shows(screenOf(page), "Name?");
  await first.stop("SIGKILL");
  await shows(page.getByRole("status"), "The connection is lost");
  await page.keyboard.type("Ada\n");
  await start(["--port", new URL(first.baseUrl).port]);
  await shows(screenOf(page), "Hello, Ada");
  expect((await linesOf(page)).join()).toMatch(/Name\? Ada,Hello, Ada,/);
});

/** A package and all that it needs, of those that are installed here. */
function withDependencies(name, found = new Set()) {
  if (found.has(name) || !existsSync(`node_modules/${name}`)) return found;
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(`node_modules/${name}/package.json`, "utf8"));
  found.add(name);
  for (const other of Object.keys({ ...dependencies, ...optionalDependencies })) withDependencies(other, found);
  return found;
}

test("a link from the console shows a real Vite server, which reloads a module in place", async () => {
  const team = await newTenant();
  const id = await team.create();
  const box = await boxOf(team, id);
  for (const name of withDependencies("vite")) await box.copyIn(`node_modules/${name}`, `node_modules/${name}`);
  const say = (words) =>
    box.writeFile("main.js", `document.querySelector("h1").textContent = "${words}"; import.meta.hot.accept();`);
  await box.writeFile("index.html", '<h1></h1><input><script type="module" src="/main.js"></script>');
  await say("First");
  await box.spawn("node node_modules/vite/bin/vite.js");
  await waitForPort(team, id, 5173);

  const page = await openConsole(team, id);
  await button(page, "Previews").click();
  await page.getByLabel("Port").fill("5173");
  await button(page, "Make a link").click();
  const opening = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Port 5173" }).click();
  const app = await opening;
  await shows(app.locator("h1"), "First");
  expect([new URL(app.url()).search, await app.evaluate(() => [opener, document.cookie])]).toEqual(["", [null, ""]]);

  await app.locator("input").fill("kept");
  await expect.poll(() => say("Second").then(() => app.locator("h1").innerText()), { interval: 1000 }).toBe("Second");
  expect(await app.locator("input").inputValue()).toBe("kept");
  await app.reload();
  await shows(app.locator("h1"), "Second");

  await button(page, "Revoke").click();
  await shows(page.getByRole("main"), "No previews");
  await app.reload();
  await shows(app.locator("body"), "was revoked");
});

test("a preview works in another site's frame, and its page can use none of its visitor's other access", async () => {
  const id = await server.create();
  const echo = await startEcho(server, id, 3000, 3001);
  const [first, second] = [await makePreview(server, id, 3000), await makePreview(server, id, 3001)];
  const pageOf = ({ url }) => url.replace("/?", "/page?");
  const site = createServer((_, response) =>
    response.setHeader("content-type", "text/html").end(`<iframe src="${pageOf(first)}"></iframe>`),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => site.close().closeAllConnections());
  await once(site, "listening");
  const page = await newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}`);
  await shows(page.frameLocator("iframe").locator("h1"), "Inside");

  for (const preview of [second, first]) await page.goto(pageOf(preview));
  const other = new URL(second.url).origin;
  const reached = await page.evaluate(
    async ([other, api]) => {
      const settled = (target) =>
        new Promise((resolve) => Object.assign(target, { onload: resolve, onerror: resolve, onopen: resolve }));
      const add = (tag, src) => settled(document.body.appendChild(Object.assign(document.createElement(tag), { src })));
      const blind = { credentials: "include", mode: "no-cors", referrerPolicy: "no-referrer" };
      await fetch(`${other}/by-get`, blind);
      await fetch(`${other}/by-post`, { ...blind, method: "POST" });
      await Promise.all([add("img", `${other}/by-img`), add("iframe", `${other}/by-frame`)]);
      await settled(new WebSocket(`${other.replace("http", "ws")}/by-socket`));
      await fetch("/own");
      return fetch(`${api}/containers`, { credentials: "include" }).then(
        () => true,
        () => false,
      );
    },
    [other, server.baseUrl],
  );
  expect(reached).toBe(false);
  await page.evaluate((url) => location.assign(url), `${other}/by-link`);
  await shows(page.locator("body"), "Another site has sent you");
  await echo.prints("GET /own");
  expect((await echo.output()).text).not.toContain("/by-");

  await page.getByRole("link", { name: "Continue" }).click();
  await echo.prints("GET /by-link");
});
