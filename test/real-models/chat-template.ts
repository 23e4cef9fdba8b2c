import { readFileSync } from "node:fs";

const turn = (role, text) => `<|im_start|>${role}\n${text}<|im_end|>\n`;

const example = ([command, stdout]) =>
  turn("user", `Run this command: ${command}`) +
  turn("assistant", `<tool_call>{"name":"shell","arguments":{"commands":["${command}"]}}</tool_call>`) +
  turn("user", `<tool_response>\nexit_code: 0\nstdout:\n${stdout}\n\n</tool_response>`) +
  turn("assistant", `The command printed ${stdout}`);

/** The model was not trained to call tools, so these show it how. No test uses their commands or their output. */
const EXAMPLES = [
  ["cat fruit", "banana"],
  ["basename /home/alice", "alice"],
  ["cat count", "5083"],
  ["echo hello", "hello"],
].map(example);

/** A ChatML template with tools, in which the examples come before the conversation whenever tools are offered. */
export const chatTemplate = (file) =>
  readFileSync(new URL(file, import.meta.url), "utf8").replace("EXAMPLES", EXAMPLES.join(""));
