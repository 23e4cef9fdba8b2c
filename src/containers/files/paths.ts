import { posix } from "node:path";
import { HOME_DIR, WORK_DIR } from "../../sandbox/runtime.js";
import { withoutFolders } from "../../uploads/content.js";

export { WORK_DIR };

const MAX_NAME_BYTES = 255;
const MAX_EXTENSION_BYTES = 16;
const DIGEST_LENGTH = 32;

export const digestTag = (sha256: string): string => sha256.slice(0, DIGEST_LENGTH);

/** Every path that `inputPath` gives for a tag starts with one of these. */
export const inputPrefixes = (tag: string): string[] => [`${WORK_DIR}/${tag}-`, `${WORK_DIR}/${tag}/`];

/** Where a user's file goes. If the tag and the name do not fit in one name, the tag is a folder. */
export function inputPath(tag: string, filename: string): string {
  const name = withoutFolders(filename).replace(/\p{Cc}/gu, "_");
  if (Buffer.byteLength(`${tag}-${name}`) <= MAX_NAME_BYTES) return `${WORK_DIR}/${tag}-${name}`;
  const extension = cut(posix.extname(name), MAX_EXTENSION_BYTES);
  const fits = Buffer.byteLength(name) <= MAX_NAME_BYTES;
  return `${WORK_DIR}/${tag}/${fits ? name : cut(name, MAX_NAME_BYTES - Buffer.byteLength(extension)) + extension}`;
}

export function skillPath(name: string, sha256: string): string {
  const safeName = cut(name.replace(/[^\p{L}\p{N}_-]{1,4096}/gu, "-"), MAX_NAME_BYTES - DIGEST_LENGTH - 1);
  return `${HOME_DIR}/skills/${safeName}-${digestTag(sha256)}`;
}

/** Never splits a character. */
const cut = (text: string, bytes: number): string =>
  text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
