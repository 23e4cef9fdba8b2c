import { readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { CopyLimit } from "../../src/client/files/copy-limit.js";
import { Glob } from "../../src/client/files/glob.js";
import { unpack } from "../../src/client/files/unpack.js";
import { expandPresets } from "../../src/settings/domain-presets.js";
import { folderWith } from "../support/folder.js";

function tarOf(headers) {
  const tar = pack();
  for (const { content = "new", ...header } of headers) tar.entry(header, header.type ? undefined : content);
  tar.finalize();
  return Readable.from(tar);
}

const link = (name, linkname) => ({ name, linkname, type: "symlink" });

/** A target that already holds links to what lies beside it. */
function scene() {
  const root = folderWith({ "outside/file": "old", "target/kept/file": "old" });
  symlinkSync("../outside", join(root, "target/door"));
  symlinkSync("../outside/file", join(root, "target/shortcut"));
  return { root, outside: join(root, "outside"), target: join(root, "target") };
}

test.for([
  ["a climbing path", () => [{ name: "a/../../outside/file" }]],
  ["an absolute path", (outside) => [{ name: join(outside, "file") }]],
  ["a path through a link that was there", () => [{ name: "door/file" }]],
  ["an absolute link", (outside) => [link("a", outside)]],
  ["a climbing link", () => [link("a/b", "../../outside")]],
  ["a link that climbs through another", () => [link("here", "."), link("a", "here/../outside")]],
  ["a link made through another", () => [link("here", "."), link("here/a", "../outside")]],
  ["a link to a link that was there", () => [link("a", "door/file")]],
  ["a link in a folder's place", () => [link("kept", ".")]],
  ["a hard link to a local file", () => [{ name: "a", type: "link", linkname: "shortcut" }]],
  ["a pipe", () => [{ name: "a", type: "fifo" }]],
])("%s is skipped, and the rest is copied", async ([, entries]) => {
  const { outside, target } = scene();
  const { skipped, copied } = await unpack(tarOf([...entries(outside), { name: "fine" }]), target);
  expect([skipped.length, copied.at(-1)]).toEqual([1, "fine"]);
  expect([readdirSync(outside), readFileSync(join(outside, "file"), "utf8")]).toEqual([["file"], "old"]);
});

test("a file replaces a link and not what it points to, and loses its set-id bits", async () => {
  const { outside, target } = scene();
  await unpack(tarOf([{ name: "shortcut", mode: 0o6755 }]), target);
  expect(readFileSync(join(outside, "file"), "utf8")).toBe("old");
  expect(statSync(join(target, "shortcut")).mode & 0o7777).toBe(0o755);
});

test("a large file that is not wanted is passed over", async () => {
  const tar = tarOf([{ name: "large", content: Buffer.alloc(4 << 20) }, { name: "wanted" }]);
  expect((await unpack(tar, folderWith(), { accepts: (path) => path === "wanted" })).copied).toEqual(["wanted"]);
});

test("an archive that is too large, or cut off, is an error", async () => {
  const files = ["a", "b", "c"].map((name) => ({ name }));
  const sameFile = files.map(() => files[0]);
  for (const entries of [files, sameFile])
    await expect(unpack(tarOf(entries), folderWith(), { limit: new CopyLimit(5000) })).rejects.toThrow(
      "raise maxBytes",
    );
  const cut = (await buffer(tarOf(files))).subarray(0, 513);
  await expect(unpack(Readable.from([cut]), folderWith())).rejects.toThrow("end of data");
});

test.for([
  ["*.xml", ["a.xml"]],
  ["**/*.xml", ["a.xml", "out/b.xml", "out/deep/c.xml"]],
  ["./out/", ["out/b.xml", "out/deep/c.xml", "out/d.txt"]],
  ["out/*.{xml,txt}", ["out/b.xml", "out/d.txt"]],
])("the glob %s", ([pattern, expected]) => {
  const paths = ["a.xml", "out/b.xml", "out/deep/c.xml", "out/d.txt"];
  expect(paths.filter((path) => Glob.parse(pattern).some((glob) => glob.matches(path)))).toEqual(expected);
});

test("presets stand for their hosts, and other names for themselves", () => {
  expect(expandPresets(["pypi", "example.test", "pypi.org"])).toEqual([
    "pypi.org",
    "files.pythonhosted.org",
    "example.test",
  ]);
  expect(expandPresets(["npm", "apt"])).toEqual(expect.arrayContaining(["registry.npmjs.org", "deb.debian.org"]));
});
