import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { withNewKey } from "../support/keys.js";

/** A browser for one file of tests, and the ways into a server's console. */
export async function consoleFor(server?) {
  const executablePath = execFileSync("scripts/tool", ["chromium", "apt", "chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  afterAll(() => browser.close());
  let tenants = 0;

  /** Each test has a tenant of its own, so it sees none of the others' containers. */
  async function newTenant(settings = {}) {
    const tenant = `team-${++tenants}`;
    return { tenant, ...(await withNewKey(server, { name: tenant, tenant, role: "approver", settings })) };
  }

  async function newPage() {
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    return context.newPage();
  }

  /** Fails the test if the page throws, or asks any other origin for anything. */
  async function openConsole({ baseUrl, key }, containerId?) {
    const page = await newPage();
    const { origin } = new URL(baseUrl);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
    onTestFinished(() => expect(faults).toEqual([]));
    await page.goto(`${origin}/console/${containerId ? `#${containerId}` : ""}`);
    await page.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
    return page;
  }

  return { newTenant, newPage, openConsole };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

export const shows = (locator, words) => expect.poll(() => locator.innerText()).toContain(words);

export const badgesOf = (page) => page.locator(".badge").allTextContents();

export async function typeCommand(page, command) {
  await page.getByLabel("Command").fill(command);
  await page.keyboard.press("Enter");
}
