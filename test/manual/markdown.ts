import { readdirSync, readFileSync } from "node:fs";

const FENCE = /^```(\w*)\n(.*?)^```$/gms;

export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  "examples/README.md",
  ...readdirSync("docs", { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

export const blocksOf = (page) =>
  [...readFileSync(page, "utf8").matchAll(FENCE)].map(([, language, text]) => ({ page, language, text }));

export const proseOf = (page) => readFileSync(page, "utf8").replace(FENCE, "");

/** The text of the first code block of a page that has these words. */
export function codeBlock(page, words) {
  const block = blocksOf(page).find(({ text }) => text.includes(words));
  if (!block) throw new Error(`${page} has no code block with '${words}'.`);
  return block.text;
}

export const withStandIns = (text, standIns) =>
  Object.entries(standIns).reduce((result, pair) => result.replaceAll(...pair), text);
