import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { REPAIRS } from "../../src/models/repairs/repair.js";
import { blocksOf, PAGES, proseOf } from "./markdown.js";

const textsUnder = (dir) =>
  readdirSync(dir, { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => readFileSync(join(dir, name), "utf8"));

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w\- ]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

test.for(PAGES)("the links of %s lead somewhere", (page) => {
  const isDead = ({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
  expect(linksOf(page).filter(isDead)).toEqual([]);
});

test("the README lists every page", () => {
  const listed = linksOf("README.md").map(({ target }) => target);
  expect(PAGES.filter((page) => !listed.includes(page) && !page.endsWith("README.md"))).toEqual([]);
});

test("every page that has code is followed by a test", () => {
  const tests = textsUnder("test/manual").join("").replace(/\s/g, "");
  const untested = PAGES.filter((page) => blocksOf(page).length > 0 && !tests.includes(`testPage("${page}"`));
  // Its one block is a benchmark, which starts a cluster and needs a quiet machine.
  expect(untested).toEqual(["docs/operations/sizing.md"]);
});

test.for([
  ["docs/architecture.md", "src"],
  ["CONTRIBUTING.md", "."],
])("the files that %s names exist", ([page, root]) => {
  const named = [...proseOf(page).matchAll(/`((?:[\w.-]+\/)+[\w.-]+\.(?:ts|pl))`/g)].map(([, path]) => path);
  expect(named.length).toBeGreaterThan(20);
  expect(named.filter((path) => !existsSync(join(root, path)) && !existsSync(path))).toEqual([]);
});

test("the pages that the source names exist", () => {
  const named = textsUnder("src").flatMap((text) => text.match(/docs\/[\w/-]+\.md/g) ?? []);
  expect(PAGES).toEqual(expect.arrayContaining(named));
});

test("Troubleshooting has messages that the source has, in alphabetical order", () => {
  const messages = [...proseOf("docs/troubleshooting.md").matchAll(/^\| `(.+?)` \|/gm)].map(([, message]) => message);
  const sources = textsUnder("src").join("\n");
  // The source often joins the two sides of a colon.
  const parts = messages.flatMap((message) => message.split(/ ?… ?|: /));
  expect(messages.length).toBeGreaterThan(20);
  expect(parts.filter((part) => !sources.includes(part))).toEqual([]);
  expect(messages).toEqual(messages.toSorted(new Intl.Collator("en").compare));
});

test("every repair is described", () => {
  const page = proseOf("docs/reference/repairs.md");
  expect(REPAIRS.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
