import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_SMALL_BYTES, packSmall, unpackSmall } from "../../src/supervisor/files/small-tar.js";
import { folderWith } from "../support/folder.js";

const tarOf = (dir, ...names) => execFileSync("tar", ["-c", "--format=ustar", "-f", "-", "-C", dir, "--", ...names]);

function describeFile(path) {
  const { mode, mtimeMs } = statSync(path);
  return { mode, mtimeMs, content: readFileSync(path) };
}

test("a small file goes both ways as it does with tar", () => {
  const file = fc.record({
    name: fc.stringMatching(/^[a-z][\w .-]{0,98}$/),
    content: fc.uint8Array({ maxLength: 1100, size: "max" }),
    mode: fc.integer({ min: 0, max: 0o777 }).map((mode) => mode | 0o400),
    mtime: fc.integer({ min: 0, max: 1_700_000_000 }),
  });
  const roundTrips = ({ name, content, mode, mtime }) => {
    const [source, byTar, byUs] = [folderWith({ [name]: content }), folderWith(), folderWith()];
    chmodSync(join(source, name), mode);
    utimesSync(join(source, name), mtime, mtime);
    execFileSync("tar", ["-x", "-p", "-f", "-", "-C", byTar], { input: packSmall(join(source, name)) });
    expect(unpackSmall(tarOf(source, name), byUs)).toBe(true);
    for (const dir of [byTar, byUs]) expect(describeFile(join(dir, name))).toEqual(describeFile(join(source, name)));
  };
  fc.assert(fc.property(file, roundTrips), { seed: 1, numRuns: 40 });
});

test("anything but one small file with a plain name is left to tar", () => {
  const source = folderWith({ a: "1", b: "2", "deep/c": "3", é: "4", big: Buffer.alloc(MAX_SMALL_BYTES + 1) });
  symlinkSync("a", join(source, "link"));
  const target = folderWith();
  const archives = [["a", "b"], ["deep/c"], ["deep"], ["é"], ["link"]].map((names) => tarOf(source, ...names));
  for (const tar of [...archives, tarOf(source, "a").subarray(0, 1024), Buffer.alloc(0)])
    expect(unpackSmall(tar, target)).toBe(false);
  expect(readdirSync(target)).toEqual([]);
  for (const name of ["deep", "é", "big"]) expect(packSmall(join(source, name))).toBeUndefined();
});

test("a link in the file's place is replaced, and its target is left alone", () => {
  const target = folderWith({ kept: "old" });
  symlinkSync("kept", join(target, "a"));
  unpackSmall(tarOf(folderWith({ a: "new" }), "a"), target);
  expect(["a", "kept"].map((name) => readFileSync(join(target, name), "utf8"))).toEqual(["new", "old"]);
});
