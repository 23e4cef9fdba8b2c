import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, AUTO_SHELL, apiAt, stdoutOf } from "../support/api.js";
import { removeSandboxes } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { runProgram } from "../support/run-program.js";
import { cleanEnv } from "../support/server-process.js";
import { CHECKOUT, copyCheckout, installFromGit, installFromTarball, installNode } from "./packages.js";

const root = mkdtempSync(join(tmpdir(), "shellyard-test-"));
afterAll(() => rmSync(root, { recursive: true }));

const [projects, nodes] = [{}, {}];
beforeAll(async () => {
  const source = await copyCheckout(join(root, "source"));
  [projects.git, projects.tarball, nodes[20], nodes[24]] = await Promise.all([
    installFromGit(source, join(root, "git")),
    installFromTarball(source, join(root, "tarball")),
    installNode(20, join(root, "node-20")),
    installNode(24, join(root, "node-24")),
  ]);
});

describe.for(["tarball", "git"])("installed from a %s", (source) => {
  beforeAll(async () => {
    for (const file of ["consumer.ts", "common.cts"])
      cpSync(new URL(file, import.meta.url), join(projects[source], file));
    const flags = "--strict --skipLibCheck --target es2022 --module nodenext --types node consumer.ts common.cts".split(
      " ",
    );
    const compiled = await runProgram(join(CHECKOUT, "node_modules/.bin/tsc"), flags, { cwd: projects[source] });
    expect(compiled).toMatchObject({ code: 0, stdout: "" });
  });

  describe.for([20, 24])("on Node %i", (major) => {
    const env = () => ({ PATH: nodes[major] + delimiter + process.env.PATH });
    const bin = () => join(projects[source], "node_modules/.bin/shellyard");

    test("the library works from TypeScript, with await using", async () => {
      expect((await runProgram("node", ["-v"], { env: env() })).stdout).toMatch(`v${major}.`);
      const result = await runProgram("node", ["consumer.js"], { cwd: projects[source], env: env() });
      expect(result).toMatchObject({ code: 0, stdout: "0 TYPED function function\n" });
    });

    test("and from CommonJS", async () => {
      const result = await runProgram("node", ["common.cjs"], { cwd: projects[source], env: env() });
      expect(result).toEqual({ code: 0, stdout: "required\n", stderr: "" });
    });

    test("shellyard run works", async () => {
      const cwd = folderWith({ "hello.txt": "hello" });
      const result = await runProgram(bin(), ["run", "cat hello.txt; exit 3"], { cwd, env: env() });
      expect(result).toEqual({ code: 3, stdout: "hello", stderr: "" });
    });

    test("shellyard serve works", async () => {
      const cwd = folderWith();
      const flags = ["--port", "0", "--pool-size", "0", "--data-dir", cwd, "--api-key", API_KEY];
      const server = spawn(bin(), ["serve", ...flags], { cwd, env: { ...cleanEnv, ...env() } });
      const exited = once(server, "exit");
      onTestFinished(async () => {
        server.kill();
        await exited;
        await removeSandboxes(cwd);
      });
      let baseUrl;
      for await (const line of createInterface({ input: server.stdout })) {
        baseUrl = /Base URL +(\S+)/.exec(line)?.[1];
        if (baseUrl) break;
      }
      const request = { model: "literal", input: "echo $((6 * 7))", tools: [AUTO_SHELL] };
      expect(stdoutOf(await apiAt(baseUrl).client.responses.create(request))).toEqual(["42\n"]);
    });
  });
});
