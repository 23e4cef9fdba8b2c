import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { envOutsideCheckout } from "../install/packages.js";
import { apiAt } from "../support/api.js";
import { removeSandboxes } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { freePort } from "../support/free-port.js";
import { shellStep, startScriptedUpstream } from "../support/scripted-upstream.js";
import { CLI } from "../support/server-process.js";
import { toolPath } from "../support/tool-path.js";
import { blocksOf, codeBlock, withStandIns } from "./markdown.js";
import { expectShown } from "./shown-output.js";

/** The file that a block is saved as, and the command that runs it. */
const RUNNERS = {
  js: ["block.js", "node block.js"],
  ts: ["block.ts", `${resolve("node_modules/.bin/tsx")} block.ts`],
  python: ["block.py", `${resolve(".venv/bin/python")} block.py`],
};

/** Follows one page of the manual. The test fails if it leaves one of the page's code blocks out. */
export function testPage(page, follow, { clone = undefined } = {}) {
  test(page, async () => {
    const reader = await createReader(page, clone);
    await follow(reader);
    expect(reader.unread()).toEqual([]);
  });
}

/**
 * Someone with a home folder, a terminal and a model of their own. Blocks are named by some of their words, and run as
 * they are written, apart from the stand-ins: the ports of the server and of Ollama, and any that a test adds.
 */
async function createReader(page, clone) {
  const unread = blocksOf(page);
  const home = folderWith({ "work/package.json": '{ "type": "module" }', state: "" });
  const [folder, dataDir] = [clone ?? join(home, "work"), join(home, ".local/share/shellyard")];
  const [port, upstream] = [await freePort(), await startScriptedUpstream()];
  const standIns = {
    ":8787": `:${port}`,
    ":11434": `:${new URL(upstream.url).port}`,
    "--upstream ollama": `--upstream ${upstream.url}`,
  };
  const env = {
    ...Object.fromEntries(Object.entries(envOutsideCheckout).filter(([name]) => !/^(XDG|OPENAI|VITEST)/.test(name))),
    HOME: home,
    PATH: [join(home, "bin"), process.env.PATH, dirname(toolPath("jq", "apt", "jq"))].join(":"),
    npm_config_prefix: home,
    SHELLYARD_PORT: String(port),
    SHELLYARD_POOL_SIZE: "0",
    E2B_DOMAIN: "localhost",
  };
  if (!clone) installCheckout(home);

  const servers = [];
  const stop = () => Promise.all(servers.splice(0).map((stopServer) => stopServer()));
  onTestFinished(async () => {
    await stop();
    await upstream.close();
    if (existsSync(join(dataDir, "shellyard.db"))) await removeSandboxes(dataDir);
  });

  function takeBlock(words) {
    const index = unread.findIndex(({ text }) => text.includes(words));
    if (index < 0) throw new Error(`${page} has no unread code block with '${words}'.`);
    const [{ language, text }] = unread.splice(index, 1);
    return { language, text: withStandIns(text, standIns) };
  }

  /** Variables and functions last from one script to the next, as they do in a terminal. */
  function startShell(script, detached = false) {
    const save = detached ? "" : `trap '{ export -p; declare -f; } > ~/state' EXIT;`;
    const child = spawn("bash", ["-c", `. ~/state; ${save} set -ae -o pipefail\n${script}`], {
      cwd: folder,
      env,
      detached,
    });
    const printed = { stdout: "", all: "" };
    child.stdin.end();
    child.stdout.on("data", (text) => (printed.stdout += text));
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (printed.all += text));
    return { child, printed, closed: once(child, "close") };
  }

  /** Resolves with stdout as a person reads it. Some programs, such as Vitest, colour it even in a pipe. */
  async function shell(script) {
    const { printed, closed } = startShell(script);
    if ((await closed)[0] !== 0) throw new Error(`This failed:\n${script}\n${printed.all}`);
    return stripVTControlCharacters(printed.stdout);
  }

  /** Runs a script that ends in a server, and resolves with all that it has printed once that listens. */
  async function startServer(script) {
    const { child, printed, closed } = startShell(script, true);
    servers.push(() => child.exitCode === null && process.kill(-child.pid) && closed);
    await new Promise((resolve, reject) => {
      child.stdout.on("data", () => printed.stdout.includes("Try it:") && resolve(null));
      closed.then(() => reject(new Error(`No server started:\n${script}\n${printed.all}`)));
    });
    return printed.stdout;
  }

  const write = (name, text) => writeFileSync(join(folder, name), text);
  const reader = {
    folder,
    upstream,
    standIns,
    env,
    shell,
    write,
    stop,
    unread: () => unread.map(({ text }) => text),
    read: (name) => readFileSync(join(folder, name), "utf8"),
    take: (words) => takeBlock(words).text,
    save: (name, words) => write(name, takeBlock(words).text),
    configure: (words) => appendFileSync(join(folder, "shellyard.yaml"), takeBlock(words).text),
    expectShown: (printed, words) => expectShown(printed, takeBlock(words)),
    /** For a block that cannot run on a test machine. */
    skip: (words, _reason) => void takeBlock(words),
    /** For a block that a test of another suite takes from the page. */
    runsIn(file, words) {
      takeBlock(words);
      expect(readFileSync(file, "utf8")).toContain(`"${page}", "${words}"`);
    },

    /** Runs blocks of one language as one program, with `after` as its last lines. Resolves with its stdout. */
    run(words, after = "") {
      const blocks = [words].flat().map(takeBlock);
      const text = blocks.map((block) => block.text).join("") + after;
      if (blocks[0].language === "sh") return shell(text);
      const [file, command] = RUNNERS[blocks[0].language];
      write(file, text);
      return shell(`${command}; rm ${file}`);
    },

    start: (words) => startServer(takeBlock(words).text),
    /** Does what the README says that every example expects. */
    async serve(flags = `--upstream-url ${upstream.url}`) {
      await startServer(`shellyard serve ${flags}`);
      await shell(withStandIns(codeBlock("README.md", "export OPENAI_BASE_URL"), standIns));
    },
    api: () => {
      const key = readFileSync(join(dataDir, "api-key"), "utf8").trim();
      return { ...apiAt(`http://127.0.0.1:${port}/v1`, key), key };
    },

    /** The model runs these commands for each message, and then answers with what the last one gave. */
    modelRuns: (...commands) =>
      upstream.respondWith(({ messages }) => {
        const last = messages.at(-1);
        return last.role === "tool" ? { text: last.content } : shellStep(...commands);
      }),
  };
  upstream.pages["/v1/models"] = { data: [{ id: "qwen3", object: "model", max_model_len: 32_768 }] };
  reader.modelRuns("python --version");
  return reader;
}

/** What `npm link` and `npm install` would give: the command, the library, and the packages that examples import. */
function installCheckout(home) {
  for (const dir of ["bin", "work/node_modules"]) mkdirSync(join(home, dir));
  symlinkSync(CLI, join(home, "bin/shellyard"));
  symlinkSync(resolve("node_modules"), join(home, "node_modules"));
  symlinkSync(resolve("."), join(home, "work/node_modules/shellyard"));
}
