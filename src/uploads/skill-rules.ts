import { formatSize } from "../protocol/common.js";
import { ApiError } from "../protocol/errors.js";

export const SKILL_LIMITS = {
  uploadBytes: 50 << 20,
  files: 500,
  fileBytes: 25 << 20,
  unpackedBytes: 200 << 20,
  /** Counts folders and the clutter that is dropped, too. */
  entries: 5000,
};

const MAX_NAME_BYTES = 255;
const MAX_PATH_BYTES = 1024;

export const badSkill = (problem: string) => new ApiError(400, "invalid_skill", `Invalid skill: ${problem}`, "files");

export const tooManyFiles = () =>
  badSkill(`it has more than ${SKILL_LIMITS.files} files. Leave out folders such as .git and node_modules.`);

/** What macOS and Windows add to a folder by themselves. */
export const isJunkFile = (path: string): boolean =>
  /(^|\/)(__MACOSX(\/|$)|(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)$)/.test(path);

/** One spelling for a path from any system: macOS splits accents from their letters, and Windows uses backslashes. */
export function cleanPath(given: string): string {
  const names = given.normalize("NFC").split(/[\\/]/);
  if (/^([\\/]|[a-z]:)/i.test(given) || names.includes("..")) {
    throw badSkill(`the path '${given}' leads out of the skill. Use paths relative to its folder, with no '..'.`);
  }
  const isTooLong =
    Buffer.byteLength(given) > MAX_PATH_BYTES || names.some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
  if (isTooLong || given.includes("\0")) {
    throw badSkill(`the path ${JSON.stringify(given.slice(0, 100))} is too long or holds a NUL. Rename that file.`);
  }
  return names.filter((name) => name !== "" && name !== ".").join("/");
}

export function checkSizes(files: { filename: string; bytes: number }[]): void {
  const { fileBytes, unpackedBytes } = SKILL_LIMITS;
  if (files.length > SKILL_LIMITS.files) throw tooManyFiles();
  const advice = "Give large data to the container with file_ids.";
  const large = files.find(({ bytes }) => bytes > fileBytes);
  if (large) throw badSkill(`'${large.filename}' unpacks to more than ${formatSize(fileBytes)}. ${advice}`);
  if (files.reduce((sum, { bytes }) => sum + bytes, 0) > unpackedBytes) {
    throw badSkill(`its files unpack to more than ${formatSize(unpackedBytes)}. ${advice}`);
  }
}

export function checkDistinct(paths: string[]): void {
  const clash = paths.find(
    (path, index) => paths.indexOf(path) < index || paths.some((other) => other.startsWith(`${path}/`)),
  );
  if (clash === undefined) return;
  throw badSkill(`the path '${clash}' is used twice. If your client drops folders from file names, upload a zip.`);
}
