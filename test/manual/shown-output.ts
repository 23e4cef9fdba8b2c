import { expect } from "vitest";

/** Times differ from run to run. */
const VARYING_KEY = /_(ms|at)$/;

const toPattern = (text) =>
  text
    .split("…")
    .map((part) => part.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"))
    .join(".*");

function toMatcher(key, value) {
  if (VARYING_KEY.test(key)) return expect.any(Number);
  return typeof value === "string" ? expect.stringMatching(new RegExp(`^${toPattern(value)}$`, "s")) : value;
}

/** Compares what was printed with what a page shows. `…` there stands for any text, and JSON may leave fields out. */
export function expectShown(printed, { language, text }) {
  if (language === "json") expect(JSON.parse(printed)).toMatchObject(JSON.parse(text, toMatcher));
  else expect(printed).toMatch(new RegExp(toPattern(text.replace(/^…\n/gm, "…")), "s"));
}
