import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Snapshot } from "../protocol/snapshots.js";
import type { Abortable, Transport } from "./transport.js";

export type SnapshotRef = string | { id: string };

const pathOf = (snapshot: SnapshotRef): string =>
  `/snapshots/${encodeURIComponent(typeof snapshot === "string" ? snapshot : snapshot.id)}`;

export class Snapshots {
  constructor(private readonly transport: Transport) {}

  list(): Promise<Snapshot[]> {
    return this.transport.listAll("/snapshots");
  }

  get(snapshot: SnapshotRef): Promise<Snapshot> {
    return this.transport.json("GET", pathOf(snapshot));
  }

  async delete(snapshot: SnapshotRef): Promise<void> {
    await this.transport.json("DELETE", pathOf(snapshot));
  }

  /** Writes a tar file, whole or not at all, so that a cache never keeps half of one. */
  async export(snapshot: SnapshotRef, file: string, options?: Abortable): Promise<void> {
    await mkdir(dirname(file), { recursive: true });
    const partial = `${file}.${randomUUID()}.partial`;
    try {
      await pipeline(await this.transport.download(`${pathOf(snapshot)}/content`, options), createWriteStream(partial));
      await rename(partial, file);
    } finally {
      await rm(partial, { force: true });
    }
  }

  import(tar: string | Readable, { name, signal }: { name?: string } & Abortable = {}): Promise<Snapshot> {
    const path = `/snapshots${name ? `?${new URLSearchParams({ name })}` : ""}`;
    return this.transport.upload("POST", path, typeof tar === "string" ? createReadStream(tar) : tar, { signal });
  }
}
