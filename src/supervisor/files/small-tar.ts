import {
  closeSync,
  constants,
  fchmodSync,
  fstatSync,
  futimesSync,
  openSync,
  readSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";

/** Tars that hold one small file with a plain name. Starting `tar` would take most of their time. */

export const MAX_SMALL_BYTES = 1 << 18;

const BLOCK = 512;
const PLAIN_NAME = /^(?!\.\.?$)[ -.0-~]{1,99}$/;
const AT = { mode: 100, uid: 108, gid: 116, size: 124, mtime: 136, checksum: 148, type: 156, magic: 257, prefix: 345 };
const MAX_ID = 8 ** 7 - 1;
const MAX_TIME = 8 ** 11 - 1;

const padded = (bytes: number): number => Math.ceil(bytes / BLOCK) * BLOCK;

/** Gives nothing for a file that needs `tar`. */
export function packSmall(path: string): Buffer | undefined {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(fd);
    const { uid, gid } = stats;
    const mtime = Math.floor(stats.mtimeMs / 1000);
    const fitsHeader = Math.max(uid, gid) <= MAX_ID && mtime >= 0 && mtime <= MAX_TIME;
    if (!stats.isFile() || stats.size > MAX_SMALL_BYTES || !PLAIN_NAME.test(basename(path)) || !fitsHeader)
      return undefined;

    // The files of /proc and /sys state a size that is not theirs, so this reads to the end.
    const content = readToEnd(fd);
    if (!content) return undefined;
    const size = content.length;
    const tar = Buffer.alloc(BLOCK + padded(size) + 2 * BLOCK);
    content.copy(tar, BLOCK);
    const octal = (at: number, digits: number, value: number) => tar.write(value.toString(8).padStart(digits, "0"), at);
    tar.write(basename(path));
    octal(AT.mode, 7, stats.mode & 0o7777);
    octal(AT.uid, 7, uid);
    octal(AT.gid, 7, gid);
    octal(AT.size, 11, size);
    octal(AT.mtime, 11, mtime);
    tar.write("        0", AT.checksum);
    tar.write("ustar\x0000", AT.magic);
    const checksum = tar.subarray(0, BLOCK).reduce((sum, byte) => sum + byte, 0);
    tar.write(`${checksum.toString(8).padStart(6, "0")}\0`, AT.checksum);
    return tar;
  } finally {
    closeSync(fd);
  }
}

/** Gives nothing for a file that turns out not to be small. */
function readToEnd(fd: number): Buffer | undefined {
  const content = Buffer.allocUnsafe(MAX_SMALL_BYTES + 1);
  for (let size = 0; size < content.length; ) {
    const count = readSync(fd, content, size, content.length - size, null);
    if (count === 0) return content.subarray(0, size);
    size += count;
  }
  return undefined;
}

/** Returns false for an archive that needs `tar`. Like `tar`, it replaces a link and does not follow it. */
export function unpackSmall(tar: Buffer, dir: string): boolean {
  const text = (at: number, length: number) => tar.toString("latin1", at, at + length).split("\0")[0] ?? "";
  const octal = (at: number, length: number) => Number.parseInt(text(at, length), 8);
  const [name, mode, size, mtime] = [text(0, 100), octal(AT.mode, 8), octal(AT.size, 12), octal(AT.mtime, 12)];
  const after = tar.subarray(BLOCK + padded(size));
  const isPlain = text(AT.type, 1) === "0" && PLAIN_NAME.test(name) && !text(AT.prefix, 1) && mode <= 0o777;
  const isAlone = size >= 0 && after.length >= BLOCK && after.equals(Buffer.alloc(after.length));
  if (!isPlain || !isAlone || !(mtime >= 0)) return false;

  rmSync(join(dir, name), { force: true });
  const fd = openSync(join(dir, name), "wx", 0o600);
  try {
    writeFileSync(fd, tar.subarray(BLOCK, BLOCK + size));
    fchmodSync(fd, mode);
    futimesSync(fd, mtime, mtime);
    return true;
  } finally {
    closeSync(fd);
  }
}
