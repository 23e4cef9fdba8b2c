import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import type { Snapshot } from "../protocol/snapshots.js";
import { writeWhole } from "./files/write-whole.js";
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

  /** Writes a tar file, whole or not at all. */
  export(snapshot: SnapshotRef, file: string, options?: Abortable): Promise<void> {
    return writeWhole(file, () => this.transport.download(`${pathOf(snapshot)}/content`, options));
  }

  import(tar: string | Readable, { name, signal }: { name?: string } & Abortable = {}): Promise<Snapshot> {
    const path = `/snapshots${name ? `?${new URLSearchParams({ name })}` : ""}`;
    return this.transport.upload("POST", path, typeof tar === "string" ? createReadStream(tar) : tar, { signal });
  }
}
