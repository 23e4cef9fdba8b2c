import { posix } from "node:path";
import type { PathEntry, WatchEvent } from "../../channel/file-system.js";

const TYPES = {
  file: "FILE_TYPE_FILE",
  folder: "FILE_TYPE_DIRECTORY",
  link: "FILE_TYPE_SYMLINK",
  other: "FILE_TYPE_UNSPECIFIED",
};
/** Protobuf's timestamps end with the year 9999. */
const MAX_TIME_MS = Date.UTC(9999, 0);

export function toEntryInfo({ path, type, bytes, mode, owner, group, modifiedMs, target, metadata }: PathEntry) {
  const bits = [..."rwxrwxrwx"].map((letter, index) => (mode & (0o400 >> index) ? letter : "-")).join("");
  return {
    name: posix.basename(path),
    type: TYPES[type],
    path,
    size: String(bytes),
    mode: mode & 0o777,
    permissions: (target ? "L" : type === "folder" ? "d" : "-") + bits,
    owner,
    group,
    modifiedTime: new Date(Math.min(Math.max(0, modifiedMs), MAX_TIME_MS)),
    symlinkTarget: target,
    metadata,
  };
}

export const toFilesystemEvent = ({ name, type, entry }: WatchEvent) => ({
  name,
  type: `EVENT_TYPE_${type.toUpperCase()}`,
  entry: entry && toEntryInfo(entry),
});
