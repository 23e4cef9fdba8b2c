import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { installation } from "../support/installation.js";
import { startEcho, visit } from "../support/previews.js";
import { runProgram, shellyard } from "../support/run-program.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { CLI, quickEnv } from "../support/server-process.js";
import { CTRL_C, inTerminal, watchShellyard } from "./support.js";

const server = await serverForFile();
const id = await server.create({ name: "web" });
const envFor = ({ baseUrl }) => ({ SHELLYARD_URL: baseUrl, SHELLYARD_API_KEY: API_KEY });
const env = envFor(server);
const cli = (args, options = {}) => shellyard(args, { env, ...options });
const inShell = (line, cwd?) =>
  runProgram("bash", ["-c", `sy() { "${process.execPath}" "${CLI}" "$@"; }; ${line}`], {
    env: { ...quickEnv, ...env },
    cwd,
  });
const countSleeps = async (seconds) => (await server.run(id, `pgrep -cf '^sleep ${seconds}'`)).stdout;

test("exec passes on arguments, streams and the exit code, and fails with 125 by itself", async () => {
  const script = 'echo "$1 $A $PWD"; cat >&2; exit 3';
  const args = ["exec", "-i", "-e", "A=b", "-w", "/tmp", id.slice(-8), "--", "sh", "-c", script, "-", "-x y"];
  expect(await cli(args, { input: "in" })).toEqual({ code: 3, stdout: "-x y b /tmp\n", stderr: "in" });
  expect(await cli(["exec", "nothing", "true"])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("shellyard ps"),
  });
  expect(await cli(["shell", "web"], { input: "echo piped; exit 2" })).toEqual({
    code: 2,
    stdout: "piped\n",
    stderr: "",
  });
});

test("a flag that names a server wins over SHELLYARD_URL", async () => {
  const other = await serverForTest();
  expect((await cli(["ps", "--json", "--port", new URL(other.baseUrl).port])).stdout).toBe("[]\n");
});

test("exec works in a pipeline: bytes stay as they are, and a reader that leaves ends the command", async () => {
  const cwd = folderWith();
  writeFileSync(join(cwd, "in"), randomBytes(3 << 20));
  const line = `sy exec -i web cat <in | cmp - in && sy exec web 'sleep 703 & yes' | head -n 1; echo \${PIPESTATUS[0]}`;
  expect(await inShell(line, cwd)).toEqual({ code: 0, stdout: "y\n141\n", stderr: "" });
  expect(await countSleeps(703)).toBe("0\n");
});

test("Ctrl-C reaches a command that has no terminal, and a second one kills it", async () => {
  const stubborn = watchShellyard(["exec", "web", "trap 'echo caught' INT; echo up; while :; do sleep 704; done"], {
    env,
  });
  await stubborn.sees("up");
  stubborn.child.kill("SIGINT");
  await stubborn.sees("caught");
  stubborn.child.kill("SIGINT");
  expect([await stubborn.exited, await countSleeps(704)]).toEqual([130, "0\n"]);
});

test("a shell has raw keys, follows the window's size, and answers a prompt across a kill -9 of the server", async () => {
  const { start } = installation();
  const first = await start();
  const container = await first.create();
  const ttyFile = join(folderWith(), "tty");
  const shell = inTerminal(["shell", container], {
    env: envFor(first),
    before: `tty >${ttyFile}; stty rows 31 cols 101`,
  });
  await shell.answer("$ ", "sh -c 'stty size; exec sleep 99'");
  await shell.sees("31 101");
  shell.press(CTRL_C);
  await shell.answer("$ ", `sh -c 'trap "stty size; exit" WINCH; echo $((1+1)); while :; do sleep 0.1; done'`);
  await shell.sees("2\n");
  await runProgram("stty", ["-F", readFileSync(ttyFile, "utf8").trim(), "cols", "77"]);
  await shell.sees("31 77");

  await shell.answer("$ ", `read -rp "$(echo Name)? " name; echo "Hello, $name"`);
  await shell.sees("Name? ");
  shell.press("A");
  await first.stop("SIGKILL");
  await shell.sees("The connection was lost");
  shell.press("da\r");
  await start(["--port", new URL(first.baseUrl).port]);
  await shell.sees("Hello, Ada\n");
  await shell.answer("$ ", "exit 9");
  expect(await shell.exited).toBe(9);
});

test("cp follows the rules of docker cp, both ways", async () => {
  const cwd = folderWith({ "site/index.html": "page", "note.txt": "note" });
  const copies = [
    "note.txt web:renamed.txt",
    "site web:new",
    "site web:new",
    "site/. web:new/site",
    "note.txt web:new",
    "web:new out",
    "web:renamed.txt out",
    "web:/mnt/data/renamed.txt out/again.txt",
    "web:new/site - | sy cp - web:piped",
    "web:piped out",
  ];
  expect(await inShell(copies.map((words) => `sy cp ${words}`).join(" && "), cwd)).toEqual({
    code: 0,
    stdout: "",
    stderr: "",
  });
  expect(readdirSync(join(cwd, "out"), { recursive: true }).sort().join(" ")).toBe(
    "again.txt index.html note.txt piped piped/index.html renamed.txt site site/index.html",
  );
  expect(readFileSync(join(cwd, "out/again.txt"), "utf8")).toBe("note");
  expect((await cli(["cp", "web:absent", "."], { cwd })).stderr).toContain("'absent' does not exist");
  expect((await cli(["cp", "site", "web:renamed.txt"], { cwd })).stderr).toContain("is a file");
  expect((await cli(["cp", "site", "other"], { cwd })).stderr).toContain("CONTAINER:PATH");
});

test("forward and preview lead to a port", async () => {
  await startEcho(server, id, 3000);
  const forwarding = watchShellyard(["forward", "web", ":3000", ":3999"], { env });
  await forwarding.sees("-> 3999");
  const [open, closed] = forwarding.text().match(/127\.0\.0\.1:\d+/g);
  expect(await (await fetch(`http://${open}/a`)).json()).toMatchObject({ url: "/a" });
  await expect(fetch(`http://${closed}`)).rejects.toThrow();
  await forwarding.sees("Nothing listens on port 3999");
  forwarding.child.kill("SIGINT");
  expect(await forwarding.exited).toBe(0);

  const url = (await cli(["preview", "web", "3000", "--expires", "10m"])).stdout.trim();
  const [preview] = JSON.parse((await cli(["preview", "web", "--json"])).stdout);
  expect([preview.url, preview.expires_at - preview.created_at, (await visit(server, preview)).status]).toEqual([
    url,
    600,
    200,
  ]);
  await cli(["preview", "web", "--revoke", preview.id]);
  expect((await visit(server, preview)).status).toBe(401);
});
