import type { Account } from "./messages.js";

/** The channel's messages about any path of a sandbox. All paths are absolute. */

export interface FileAccess {
  account: Account;
  /** Acts as root where the account lacks the right. What is made that way belongs to the account all the same. */
  mayBeRoot: boolean;
}

export type PathRequest = FileAccess & { path: string };

export interface PathEntry {
  path: string;
  /** For a link, that of what it leads to, if anything. */
  type: "file" | "folder" | "link" | "other";
  bytes: number;
  /** With the bits of its own type, as `lstat` gives them. */
  mode: number;
  owner: string;
  group: string;
  modifiedMs: number;
  target?: string | undefined;
  metadata?: Record<string, string> | undefined;
}

export const MAX_LISTED_ENTRIES = 50_000;

export interface WatchRequest extends PathRequest {
  isRecursive: boolean;
  includesEntry: boolean;
}

export interface WatchEvent {
  /** Relative to the watched folder. */
  name: string;
  type: "create" | "write" | "remove" | "rename" | "chmod";
  entry?: PathEntry | undefined;
}

export const MAX_WATCH_EVENTS = 10_000;
