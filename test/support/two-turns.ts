import { randomUUID } from "node:crypto";
import { shellStep } from "./scripted-upstream.js";

/** Scripts a model that writes a file when told "write", reads it when told "read", and repeats what it saw. */
export function scriptTwoTurns(upstream) {
  const word = randomUUID();
  upstream.respondWith(({ messages }) => {
    const last = messages.at(-1);
    if (last.role === "tool") return { text: `The shell said: ${last.content.includes(word) ? word : "nothing"}` };
    return shellStep(/write/.test(JSON.stringify(last.content)) ? `echo ${word} > note` : "cat note");
  });
  return `The shell said: ${word}`;
}
