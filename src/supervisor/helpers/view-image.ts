// The command `view_image PATH...`, which leaves a copy of each picture for the server to show to the model.

import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { imageTypeOf, MAX_PICTURE_BYTES, MAX_PICTURES_PER_COMMAND, picturesDir } from "../../channel/pictures.js";
import { TAG_VARIABLE } from "../shell/shell-script.js";
import { runHelper } from "./run-helper.js";

const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MB`;

function readPicture(path: string): Buffer {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(`${path} ${stats ? "is not a regular file" : "does not exist"}.`);
  if (stats.size > MAX_PICTURE_BYTES)
    throw new Error(
      `${path} has ${megabytes(stats.size)}, and the limit is ${megabytes(MAX_PICTURE_BYTES)}. Scale it down first.`,
    );
  const picture = readFileSync(path);
  if (!imageTypeOf(picture)) throw new Error(`${path} is not a PNG, JPEG, GIF or WebP image. Convert it first.`);
  return picture;
}

runHelper("view_image", (paths) => {
  const tag = process.env[TAG_VARIABLE];
  if (paths.length === 0 || paths[0] === "--help") throw new Error("Give the path of a picture: view_image chart.png");
  if (!tag)
    throw new Error(`It needs the variable ${TAG_VARIABLE}, which this shell lacks. Run it as a command of its own.`);
  const dir = picturesDir(tag);
  mkdirSync(dir, { recursive: true });
  if (readdirSync(dir).length + paths.length > MAX_PICTURES_PER_COMMAND)
    throw new Error(`One command can show ${MAX_PICTURES_PER_COMMAND} pictures. View the others with another.`);
  // The names sort by time, and differ between helpers that run at once.
  for (const picture of paths.map(readPicture))
    writeFileSync(`${dir}/${String(process.hrtime.bigint()).padStart(20, "0")}-${process.pid}`, picture);
  return paths.map((path) => `Attached ${path}`).join("\n");
});
