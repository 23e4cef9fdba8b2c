import { constants, createReadStream, existsSync, openSync, readdirSync, rmdirSync, rmSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import type { Readable } from "node:stream";
import type { SupervisorConfig } from "../../channel/messages.js";
import { MAX_PICTURE_BYTES, MAX_PICTURES_PER_COMMAND, picturesDir } from "../../channel/pictures.js";
import { attempt } from "../errors.js";
import { asUser } from "../user.js";

const NAME = /^[\d-]{1,40}$/;

/** Returns the names of the pictures that `view_image` has left in a command. They are removed unless a model will get them. */
export function collectPictures(config: SupervisorConfig, tag: number, isWanted = false): string[] | undefined {
  const dir = picturesDir(tag);
  if (!config.toolsDir || !existsSync(dir)) return undefined;
  return attempt(() =>
    asUser(config, () => {
      const names = isWanted ? readdirSync(dir).filter((name) => NAME.test(name)) : [];
      if (names.length === 0) rmSync(dir, { recursive: true });
      return names
        .sort()
        .slice(0, MAX_PICTURES_PER_COMMAND)
        .map((name) => `${tag}/${name}`);
    }),
  );
}

/** Reads a picture, as the commands' user, and removes it. */
export function takePicture(config: SupervisorConfig, name: string): Readable {
  const path = picturesDir(name);
  return asUser(config, () => {
    // Non-blocking, or a FIFO in the file's place would hang the supervisor.
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    attempt(() => unlinkSync(path));
    attempt(() => rmdirSync(dirname(path)));
    return createReadStream("", { fd, end: MAX_PICTURE_BYTES });
  });
}
