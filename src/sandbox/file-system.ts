import type { Readable } from "node:stream";
import * as z from "zod";
import {
  MAX_LISTED_ENTRIES,
  MAX_WATCH_EVENTS,
  type PathEntry,
  type PathRequest,
  type WatchEvent,
  type WatchRequest,
} from "../channel/file-system.js";
import type { ChannelRequest } from "./channel.js";
import type { Requester } from "./requester.js";

const MAX_LIST_BYTES = 24 << 20;

const entry = z.object({
  path: z.string(),
  type: z.enum(["file", "folder", "link", "other"]),
  bytes: z.number().nonnegative(),
  mode: z.int().nonnegative(),
  owner: z.string(),
  group: z.string(),
  modifiedMs: z.number(),
  target: z.string().optional(),
  metadata: z.record(z.string(), z.string()).optional(),
});

const event = z.object({
  name: z.string(),
  type: z.enum(["create", "write", "remove", "rename", "chmod"]),
  entry: entry.optional(),
});

/** The supervisor's routes for any path. A request that would act twice is not sent again when the channel is lost. */
export class SandboxFileSystem {
  constructor(private readonly requester: Requester) {}

  stat(request: PathRequest): Promise<PathEntry> {
    return this.requester.ask(at("GET", "entry", request), entry);
  }

  list(request: PathRequest & { depth: number }): Promise<PathEntry[]> {
    return this.requester.ask(at("GET", "entries", request), z.array(entry).max(MAX_LISTED_ENTRIES), {
      maxBytes: MAX_LIST_BYTES,
    });
  }

  makeFolder(request: PathRequest): Promise<PathEntry> {
    return this.requester.sendOnce(at("POST", "folder", request), entry);
  }

  move(request: PathRequest & { to: string }): Promise<PathEntry> {
    return this.requester.sendOnce(at("POST", "move", request), entry);
  }

  async remove(request: PathRequest): Promise<void> {
    await this.requester.sendOnce(at("DELETE", "entry", request), z.null());
  }

  read(request: PathRequest): Promise<Readable> {
    return this.requester.download(at("GET", "content", request));
  }

  write(request: PathRequest & { metadata: Record<string, string> }, body: Readable): Promise<PathEntry> {
    return this.requester.sendOnce({ ...at("PUT", "content", request), body }, entry);
  }

  async addWatcher(id: string, request: WatchRequest): Promise<void> {
    await this.requester.ask(
      { method: "PUT", path: "/fs/watcher", query: { id, request: JSON.stringify(request) } },
      z.null(),
    );
  }

  readWatcher(id: string, waitMs: number, signal: AbortSignal): Promise<WatchEvent[]> {
    const request = { method: "POST", path: "/fs/watcher", query: { id, waitMs: String(waitMs) }, signal } as const;
    return this.requester.ask(request, z.array(event).max(MAX_WATCH_EVENTS), { maxBytes: MAX_LIST_BYTES, attempts: 1 });
  }

  async deleteWatcher(id: string): Promise<void> {
    await this.requester.ask({ method: "DELETE", path: "/fs/watcher", query: { id } }, z.null());
  }
}

const at = (method: ChannelRequest["method"], what: string, request: PathRequest): ChannelRequest => ({
  method,
  path: `/fs/${what}`,
  query: { request: JSON.stringify(request) },
});
