import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";

export const RELEASES_DIR = resolve("test/fixtures/releases");

/** What `record.ts` has written for each release. */
export const releases = readdirSync(RELEASES_DIR).map((name) => {
  const pathOf = (file) => join(RELEASES_DIR, name, file);
  return {
    name,
    json: (file) => JSON.parse(readFileSync(pathOf(file), "utf8")),
    lines: (file) => readFileSync(pathOf(file), "utf8").trim().split("\n"),
    unzip: (file) => gunzipSync(readFileSync(pathOf(`${file}.gz`))),
    unpackDataFolder: (dir) => execFileSync("tar", ["-xzf", pathOf("data-folder.tar.gz"), "-C", dir]),
  };
});
