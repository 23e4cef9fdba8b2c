import { expect, test } from "vitest";
import { withNewKey } from "../support/keys.js";
import { serverForFile } from "../support/server.js";
import { button, consoleFor, shows } from "./support.js";

const server = await serverForFile();
const { newTenant, openConsole } = await consoleFor(server);

/** A tenant with calls that wait, in order, and its console. */
async function withWaitingCalls(count) {
  const team = await newTenant({ approval: "operator" });
  const id = await team.create();
  const approvals = async () => (await team.client.get("/approvals?order=asc")).data;
  for (let index = 0; index < count; index++) {
    team.run(id, `echo call ${index}`).catch(() => {});
    await expect.poll(approvals).toHaveLength(index + 1);
  }
  const page = await openConsole(team, id);
  await expect.poll(() => page.getByRole("article").count()).toBe(count);
  const statuses = async () => (await approvals()).map(({ status }) => status);
  const approve = async (index) =>
    team.client.post(`/approvals/${(await approvals())[index].id}`, { body: { approve: true } });
  return { team, id, page, statuses, approve };
}

/** Puts the pointer on a button that is ready, and returns what clicks at that place. */
async function aimAt(page, locator) {
  await locator.click({ trial: true });
  const { x, y } = await locator.boundingBox();
  await page.mouse.move(x + 5, y + 5);
  return () => page.mouse.click(x + 5, y + 5);
}

test("more clicks at the same place, quick or slow, decide no other call", async () => {
  const { page, statuses } = await withWaitingCalls(2);
  const clickThere = await aimAt(page, button(page, "Approve").first());
  await button(page, "Approve").first().dblclick({ delay: 150 });
  await shows(page.getByRole("region", { name: "Approvals" }), "1 call waiting");
  await page.waitForTimeout(1000);
  await clickThere();
  await shows(page.getByRole("article").first(), "You approved it");
  expect(await statuses()).toEqual(["approved", "pending"]);
});

test("a call that someone else decides stays under the pointer, and a late Reject gets a notice that stays", async () => {
  const { page, statuses, approve } = await withWaitingCalls(2);
  const clickThere = await aimAt(page, button(page, "Reject").first());
  await approve(0);
  await shows(page.getByRole("article").first(), "No longer waiting");
  await clickThere();
  await shows(page.getByRole("alert"), "already approved");
  expect(await statuses()).toEqual(["approved", "pending"]);

  await page.mouse.move(0, 0);
  await approve(1);
  await expect.poll(() => page.getByRole("article").count()).toBe(1);
  await shows(page.getByRole("alert"), "this changed nothing");
  await button(page, "Dismiss").click();
  await page.mouse.move(0, 0);
  await page.getByRole("region", { name: "Approvals" }).waitFor({ state: "hidden" });
});

test("a card that has just moved takes no click", async () => {
  const { page, approve } = await withWaitingCalls(2);
  await button(page, "Approve").last().click({ trial: true });
  await page.mouse.move(0, 0);
  const onceMoved = await page.evaluateHandle(() => ({
    isDisabled: new Promise((resolve) => {
      const check = () =>
        document.querySelectorAll("article").length === 1 &&
        resolve(document.querySelector("article .primary").disabled);
      new MutationObserver(check).observe(document.body, { childList: true, subtree: true });
    }),
  }));
  await approve(0);
  expect(await onceMoved.evaluate(({ isDisabled }) => isDisabled)).toBe(true);
});

test("six calls leave the session on the screen, and a hidden tab counts them", async () => {
  const { page, approve } = await withWaitingCalls(6);
  for (const width of [1280, 900]) {
    await page.setViewportSize({ width, height: 800 });
    const { y, height } = await page.getByLabel("Command").boundingBox();
    expect(y + height).toBeLessThan(800);
  }
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await page.waitForResponse(/overview/);
  await approve(0);
  await expect.poll(() => page.title()).toBe("(5) Shellyard");
});

test("the page says who is signed in, offers only what the key may do, and keeps nothing after signing out", async () => {
  const { team, id, page } = await withWaitingCalls(1);
  await shows(page.getByRole("banner"), `Signed in as ${team.tenant}, approver`);
  await button(page, "Sign out").click();
  await page.getByLabel("API key").waitFor();
  const traces = () =>
    page.evaluate(() => [document.title, location.hash, sessionStorage.length, localStorage.length, document.cookie]);
  await expect.poll(traces).toEqual(["Shellyard", "", 0, 0, ""]);

  const { key } = await withNewKey(server, {
    name: "reader",
    tenant: team.tenant,
    settings: { quota_containers: "0" },
  });
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await shows(page.getByRole("article"), "Only a key with the role approver");
  expect(await page.getByRole("button", { name: /^(Approve|Reject|New)$/ }).count()).toBe(0);
  await shows(page.getByRole("navigation"), id.slice(-8));
});
