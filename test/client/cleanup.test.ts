import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { runProgram } from "../support/run-program.js";
import { LIBRARY, startEmbedding } from "./support.js";

const program = (body) => [
  "--input-type=module",
  "-e",
  `import { Shellyard } from "${LIBRARY}"; const yard = await Shellyard.embedded(); ${body}`,
];

const UNTIL_TOLD = `const box = await yard.create({ allow: ["example.test"] });
  await box.forward(80);
  await box.exec("echo up; cat", { stdin: process.stdin, stdout: process.stdout });`;

test("closing leaves nothing", async () => {
  const { child, exited, leftovers } = await startEmbedding(program(`${UNTIL_TOLD} await yard.close();`));
  child.stdin.end();
  expect(await exited).toEqual([0, null]);
  expect(await leftovers()).toEqual([]);
});

test("a program that forgets to close still ends, and leaves nothing", async () => {
  const { child, exited, leftovers } = await startEmbedding(program(UNTIL_TOLD));
  child.stdin.end();
  expect(await exited).toEqual([0, null]);
  await expect.poll(leftovers).toEqual([]);
});

test("kill -9 leaves nothing", async () => {
  const { child, leftovers } = await startEmbedding(program(UNTIL_TOLD));
  child.kill("SIGKILL");
  await expect.poll(leftovers).toEqual([]);
});

test("the folder of a dead process is swept, and a live one's is not", async () => {
  const [dead, live] = [spawnSync("true").pid, process.pid].map((pid) => `shellyard-embedded-${pid}-abc`);
  const tmp = folderWith({ [`${dead}/file`]: "", [`${live}/file`]: "" });
  const { code } = await runProgram(process.execPath, program("await yard.close();"), { env: { TMPDIR: tmp } });
  expect([code, readdirSync(tmp)]).toEqual([0, [live]]);
});
