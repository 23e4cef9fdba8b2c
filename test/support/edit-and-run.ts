import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { folderWith } from "./folder.js";

export const callStep = (name, args) => ({ calls: [{ name, arguments: args }] });

/**
 * A task for a client that runs tools itself: patch `note`, and then run a command that reads it. The upper-case word
 * is in no call, so it reaches the disk and the model only if both really happened, and in that order.
 */
export function editAndRunTask(upstream, folder = folderWith()) {
  const word = `new-${randomUUID()}`;
  writeFileSync(join(folder, "note"), "old\n");
  const diff = `@@\n-old\n+${word}`;
  const read = (name) => readFileSync(join(folder, name), "utf8");
  return {
    folder,
    /** The edit as an operation of the `apply_patch` tool. */
    operation: { type: "update_file", path: "note", diff },
    /** The same edit as the text that Codex's patch tool takes. */
    patch: `*** Begin Patch\n*** Update File: note\n${diff}\n*** End Patch\n`,
    command: "tr a-z A-Z < note | tee loud",
    expectDone(editResult) {
      expect([read("note"), read("loud")]).toEqual([`${word}\n`, `${word.toUpperCase()}\n`]);
      const results = upstream.requests.at(-1).body.messages.filter(({ role }) => role === "tool");
      expect(results.map(({ content }) => content)).toEqual([
        expect.stringMatching(editResult),
        expect.stringContaining(word.toUpperCase()),
      ]);
    },
  };
}
