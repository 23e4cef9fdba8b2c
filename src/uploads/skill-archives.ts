import { constants } from "node:fs";
import { PassThrough, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { pack } from "tar-stream";
import { ZipFile } from "yazl";
import type { SkillBundle, SkillFile } from "./skill-bundle.js";

const modeOf = (file: SkillFile): number => (file.isExecutable ? 0o755 : 0o644);

/** The form in which a skill is stored and downloaded. */
export function toZip({ folder, files }: SkillBundle): Readable {
  const zip = new ZipFile();
  const output = zip.outputStream.pipe(new PassThrough());
  const fail = (error: Error) => output.destroy(error);
  // An entry left half read would keep its source open.
  let current: Readable | undefined;
  output.on("close", () => current?.destroy());
  zip.on("error", fail);
  for (const file of files) {
    const options = { mode: constants.S_IFREG | modeOf(file), size: file.bytes };
    zip.addReadStreamLazy(`${folder}/${file.filename}`, options, (provide) => {
      file.open().then((content) => {
        current = content.on("error", fail);
        if (output.destroyed) content.destroy();
        else provide(null, content);
      }, fail);
    });
  }
  zip.end();
  return output;
}

/** The form in which a skill travels to a sandbox. */
export function toTar({ files }: SkillBundle): Readable {
  const tar = pack();
  const fill = async () => {
    for (const file of files) {
      await pipeline(await file.open(), tar.entry({ name: file.filename, size: file.bytes, mode: modeOf(file) }));
    }
    tar.finalize();
  };
  fill().catch((error) => tar.destroy(error));
  return Readable.from(tar, { objectMode: false });
}
