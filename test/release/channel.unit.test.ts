import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { CONFIG_VARIABLE } from "../../src/channel/messages.js";
import { Channel } from "../../src/sandbox/channel.js";
import { folderWith } from "../support/folder.js";
import { releases } from "./fixtures.js";

/** Starts a supervisor on this machine, and opens a channel to it. */
function openChannelTo(supervisor) {
  const dir = folderWith({ "supervisor.cjs": supervisor });
  const config = {
    sandboxId: "id",
    uid: process.getuid(),
    gid: process.getgid(),
    home: dir,
    workDir: dir,
    runDir: join(dir, "run"),
    stateDir: join(dir, "state"),
    env: { PATH: process.env.PATH },
    diskLimitBytes: 1 << 30,
    lingerMs: 60_000,
  };
  const env = { PATH: process.env.PATH, [CONFIG_VARIABLE]: JSON.stringify(config) };
  const child = spawn(process.execPath, [join(dir, "supervisor.cjs")], { env });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  return Channel.open({ stdio: Duplex.from({ readable: child.stdout, writable: child.stdin }) }, "id");
}

test.for(releases)("the supervisor of $name says that it is too old for a route that it lacks", async (release) => {
  const channel = await openChannelTo(release.unzip("supervisor.cjs"));
  await expect(channel.request({ method: "GET", path: "/of-a-later-release" })).rejects.toThrow("older Shellyard");
  channel.close();
});

test("a supervisor with another version of the channel is refused, with the fix", async () => {
  const supervisor = String(releases[0].unzip("supervisor.cjs")).replace("CHANNEL_VERSION = 1", "CHANNEL_VERSION = 99");
  await expect(openChannelTo(supervisor)).rejects.toThrow(/incompatible version.*Create a new container/);
});
