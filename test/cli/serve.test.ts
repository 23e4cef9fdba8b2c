import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { API_KEY, stdoutOf } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { installation } from "../support/installation.js";
import { runProgram, shellyard } from "../support/run-program.js";

async function paste({ printed }) {
  const { stdout } = await runProgram("sh", ["-c", printed.stdout.slice(printed.stdout.indexOf("curl"))]);
  return stdoutOf(JSON.parse(stdout));
}

test("the key is made on first start and shown once, and the snippet works when pasted each time", async () => {
  const { start, dataDir } = installation();
  const first = await start([], {});
  const key = readFileSync(join(dataDir, "api-key"), "utf8").trim();
  expect(statSync(join(dataDir, "api-key")).mode & 0o777).toBe(0o600);
  expect(first.printed.stdout).toContain(key);
  expect(await paste(first)).toEqual([expect.stringMatching(/^Linux sandbox/)]);
  await first.stop();

  const second = await start([], {});
  expect(await paste(second)).toEqual([expect.stringMatching(/^Linux sandbox/)]);
  expect(JSON.stringify(second.printed)).not.toContain(key);
});

test("each request is logged as JSON, with its id and without its key", async () => {
  const server = await installation().start();
  const request = (await server.send("GET", "/containers")).headers.get("x-request-id");
  await server.stop();
  expect(
    server.printed.stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toContainEqual(expect.objectContaining({ request, status: 200, msg: "GET /v1/containers" }));
  expect(server.printed.stderr).not.toContain(API_KEY);
});

test("a port in use is an error that names the setting", async () => {
  const { port } = new URL((await installation().start()).baseUrl);
  expect(await shellyard(["serve", "--port", port, "--data-dir", folderWith()])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/in use.*SHELLYARD_PORT/),
  });
});

test("shellyard.yaml in the current folder is read", async () => {
  const cwd = folderWith({ "shellyard.yaml": "prot: 1" });
  expect(await shellyard(["serve"], { cwd })).toMatchObject({
    code: 1,
    stderr: "shellyard: shellyard.yaml: unknown setting 'prot'. Did you mean 'port'?\n",
  });
});

test("the demo shows commands, both streams and exit codes, and names its model", async () => {
  const { code, stdout } = await runProgram(process.execPath, ["examples/demo.js"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /Model: literal[\s\S]*stdout \| 42\n {2}exit code 0[\s\S]*\$ cat missing.txt\n {2}stderr \| .*No such file.*\n {2}exit code 1/,
  );
});
