import { execFileSync, execSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { pack } from "tar-stream";
import { shareImages } from "./backend.js";
import { docker } from "./engine.js";

function staticBusybox() {
  const list = () => spawnSync("dpkg", ["-L", "busybox-static"], { encoding: "utf8" }).stdout ?? "";
  if (!list().includes("bin/busybox")) {
    const sudo = process.getuid() === 0 ? "" : "sudo ";
    execSync(`${sudo}apt-get update -qq && ${sudo}apt-get install -qq -y busybox-static`, { stdio: "ignore" });
  }
  return /^.*\/bin\/busybox$/m.exec(list())[0];
}

/** The root file system of an image with BusyBox and no libc. `files` are texts by path. */
export function busyboxLayer({ files = {}, without = [] } = {}) {
  const program = staticBusybox();
  const applets = execFileSync(program, ["--list"], { encoding: "utf8" }).trim().split("\n");
  const archive = pack();
  const add = (header, content?) => archive.entry({ mtime: new Date(0), mode: 0o755, ...header }, content);
  add({ name: "bin/busybox" }, readFileSync(program));
  for (const name of applets.filter((applet) => !["busybox", ...without].includes(applet)))
    add({ name: `bin/${name}`, type: "symlink", linkname: "busybox" });
  for (const [name, content] of Object.entries(files)) add({ name }, content);
  archive.finalize();
  return buffer(archive);
}

/** Imports such an image, once, and resolves with its name. `changes` are lines of a Dockerfile. */
export async function busyboxImage(options = {}) {
  const name = await importBusybox(options);
  await shareImages(name);
  return name;
}

async function importBusybox({ changes = [], ...contents }) {
  const layer = await busyboxLayer(contents);
  const tag = createHash("sha256").update(layer).update(changes.join("\n")).digest("hex").slice(0, 16);
  const name = `shellyard-test/busybox:${tag}`;
  if (
    await docker
      .getImage(name)
      .inspect()
      .catch(() => false)
  )
    return name;
  const query = new URLSearchParams([
    ["fromSrc", "-"],
    // Podman 4 reads no `tag`.
    ["repo", name],
    ...changes.map((line) => ["changes", line]),
  ]);
  const request = {
    path: `/images/create?${query}&`,
    method: "POST",
    file: Readable.from([layer]),
    isStream: true,
    statusCodes: { 200: true },
  };
  await text(
    await new Promise((resolve, reject) =>
      docker.modem.dial(request, (error, reply) => (error ? reject(error) : resolve(reply))),
    ),
  );
  return name;
}
