import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar-stream";
import { expect, onTestFinished, test } from "vitest";
import { packPath } from "../../src/client/files/pack-path.js";
import { buildContext } from "../../src/sandbox/build-context.js";
import { openStore } from "../../src/store/store.js";
import { folderWith } from "../support/folder.js";

/** These run the code that is meant for Windows on this machine, so they show nothing of Windows itself. */

function pretendWindows() {
  const { platform } = process;
  Object.defineProperty(process, "platform", { value: "win32" });
  onTestFinished(() => void Object.defineProperty(process, "platform", { value: platform }));
}

test("a checkout with Git's Windows default has scripts that can run", () => {
  const folder = folderWith();
  execFileSync("git", ["-c", "core.autocrlf=true", "checkout-index", "--all", `--prefix=${folder}/`]);
  for (const script of ["deploy/docker/shellyard", "scripts/with-setup", "sandbox-images/tools/helper.sh"])
    expect(readFileSync(join(folder, script), "utf8")).not.toContain("\r");
});

test("a copy with CRLF line ends gives the same images", () => {
  const folder = folderWith();
  for (const path of ["package.json", "src", "dist", "sandbox-images"])
    cpSync(path, join(folder, path), { recursive: true });
  symlinkSync(join(process.cwd(), "node_modules"), join(folder, "node_modules"));
  for (const path of ["base/Dockerfile", "base/profile.sh", "tools/helper.sh"]) {
    const file = join(folder, "sandbox-images", path);
    writeFileSync(file, readFileSync(file, "utf8").replaceAll("\n", "\r\n"));
  }
  const names = ["shellyard/base", "shellyard/tools"];
  const script = `import("./src/sandbox/build-context.ts").then(({ buildContext }) =>
    console.log(${JSON.stringify(names)}.map((name) => buildContext(name).tag).join()))`;
  expect(execFileSync(process.execPath, ["--import", "tsx", "-e", script], { cwd: folder, encoding: "utf8" })).toBe(
    `${names.map((name) => buildContext(name).tag)}\n`,
  );
});

test("with no executable bits to go by, scripts and folders get them", async () => {
  const folder = folderWith({ gradlew: "#!/bin/sh\n", "src/notes.txt": "#", empty: "" });
  for (const path of ["gradlew", "src/notes.txt", "empty"]) chmodSync(join(folder, path), 0o666);
  pretendWindows();
  const modesIn = async (path) => {
    const modes = {};
    for await (const entry of (await packPath(path, {})).pipe(extract())) {
      modes[entry.header.name] = entry.header.mode.toString(8);
      entry.resume();
    }
    return modes;
  };
  expect(await modesIn(folder)).toEqual({ gradlew: "755", empty: "644", src: "755", "src/notes.txt": "644" });
  expect(await modesIn(join(folder, "gradlew"))).toEqual({ gradlew: "755" });
});

test.skipIf(process.platform !== "linux")(
  "a store that is closed has no file open, so its folder can be removed",
  async () => {
    const folder = folderWith();
    const store = await openStore(folder);
    const openFiles = () =>
      readdirSync("/proc/self/fd", { withFileTypes: true })
        .flatMap(({ name }) => {
          try {
            return readlinkSync(`/proc/self/fd/${name}`);
          } catch {
            return [];
          }
        })
        .filter((path) => path.startsWith(folder));
    expect(openFiles()).not.toEqual([]);
    pretendWindows();
    await store.close();
    expect(openFiles()).toEqual([]);
  },
);
