import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { runProgram, shellyard } from "../support/run-program.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";

const nowhere = () => `unix://${join(folderWith(), "none.sock")}`;

test("doctor runs into each limit, and says which model check failed and why", async () => {
  const upstream = await startScriptedUpstream();
  onTestFinished(upstream.close);
  const { code, stdout } = await shellyard([
    "doctor",
    "--model",
    "m",
    "--upstream-url",
    upstream.url.replace("/v1", ""),
  ]);
  const passed = ["engine", "image", "sandbox", "network", "CPU limit", "memory limit", "process limit"];
  expect([...stdout.matchAll(/^ok +([^:]+)/gm)].map(([, name]) => name)).toEqual(passed);
  expect(stdout).toMatch(/^FAIL +model: .*\/v1/m);
  expect(code).toBe(1);
});

test("with no engine, doctor names the fix", async () => {
  expect(await shellyard(["doctor"], { env: { DOCKER_HOST: nowhere() } })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^FAIL +engine: .*none\.sock.*DOCKER_HOST/),
  });
});

test("scripts/engine prints a reachable engine, and nothing else", async () => {
  expect(await runProgram("scripts/engine", [])).toMatchObject({ code: 0, stdout: `${process.env.DOCKER_HOST}\n` });
});

test("scripts/engine does not replace an engine that was chosen and is down", async () => {
  expect(await runProgram("scripts/engine", [], { env: { DOCKER_HOST: nowhere() } })).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("unset DOCKER_HOST"),
  });
});

test("on macOS with no engine, scripts/engine says how to get one", async () => {
  const bin = folderWith({ uname: "#!/bin/sh\necho Darwin", docker: `#!/bin/sh\necho ${nowhere()}` });
  expect(
    await runProgram("scripts/engine", [], { env: { DOCKER_HOST: "", PATH: `${bin}:${process.env.PATH}` } }),
  ).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/Docker Desktop[\s\S]*To install/),
  });
});
