import type { Readable } from "node:stream";
import { IMAGE_USER } from "../../channel/messages.js";
import { type Deletion, type Page, type PageQuery, toPage } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import { newId, unixSeconds } from "../../protocol/ids.js";
import type { CreateSnapshotRequest, Snapshot } from "../../protocol/snapshots.js";
import type { Sandbox, UnpackOptions } from "../../sandbox/sandbox.js";
import { allRows } from "../../store/paging.js";
import type { StorageOwner } from "../../store/storage-quota.js";
import type { Store } from "../../store/store.js";
import type { SnapshotRow } from "../../store/tables.js";
import { type Content, openFile } from "../../uploads/content.js";
import { codeOf } from "../../util/errors.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { mapToImageError } from "../setup-steps.js";
import { fromSandbox, unpack } from "./archives.js";
import { WORK_DIR } from "./paths.js";
import { onFiles } from "./sandbox-files.js";
import { wholeTar } from "./whole-tar.js";

export interface SnapshotSource {
  containerId: string;
  image: string;
}

/** A snapshot is a tar of a container's working directory and home. The server never unpacks one itself. */
export class Snapshots {
  constructor(private readonly store: Store) {}

  take(
    owner: StorageOwner,
    container: RunningContainer,
    request: CreateSnapshotRequest,
    signal: AbortSignal,
  ): Promise<Snapshot> {
    return onFiles(container, WORK_DIR, signal, async (sandbox) => {
      const tar = fromSandbox(await sandbox.exportSnapshot(signal), signal);
      const { spec } = container.config;
      const source = { containerId: container.id, image: spec.image };
      return this.keep(owner, request, wholeTar(tar, spec.diskBytes), source);
    });
  }

  import(
    owner: StorageOwner,
    name: string | undefined,
    tar: AsyncIterable<Buffer>,
    maxBytes: number,
  ): Promise<Snapshot> {
    return this.keep(owner, { name }, wholeTar(tar, maxBytes));
  }

  /** Fills a new container from its snapshot, once, before its first use. */
  restoreInto(container: RunningContainer): void {
    const { snapshot } = container.config;
    if (!snapshot || snapshot.isRestored) return;
    container[SANDBOX].addSetupStep("snapshot", async (sandbox) => {
      await this.unpackInto(container, sandbox, snapshot.id);
      await container.updateConfig({ snapshot: { ...snapshot, isRestored: true } });
    });
  }

  /** Writes a service's files, once. As with `docker cp` they are root's, if the operator allows root at all. */
  restoreServiceFiles(container: RunningContainer): void {
    const { service, hasServiceFiles, spec } = container.config;
    const id = service?.snapshotId;
    if (!id || hasServiceFiles) return;
    container[SANDBOX].addSetupStep("service files", async (sandbox) => {
      const owner = await mapToImageError(container, sandbox.findUser(spec.rootService ? "root" : IMAGE_USER));
      // Such a service is refused in the next step.
      if (owner.uid === 0 && !spec.rootService) return;
      await this.unpackInto(container, sandbox, id, { as: owner, inPlace: true });
      await container.updateConfig({ hasServiceFiles: true });
    });
  }

  async list(tenant: string, query: PageQuery): Promise<Page<Snapshot>> {
    return toPage((await this.store.snapshots.list(tenant, query)).map(toSnapshot), query.limit);
  }

  /** Those that were taken of a container, newest first. */
  async *withSources(tenant: string, after?: string): AsyncGenerator<Snapshot & { source: SnapshotSource }> {
    for await (const row of allRows((page) => this.store.snapshots.list(tenant, page), "desc", after))
      if (row.source) yield { ...toSnapshot(row), source: JSON.parse(row.source) };
  }

  async retrieve(tenant: string, id: string): Promise<Snapshot> {
    const row = await this.store.snapshots.find(tenant, id);
    if (!row) throw errors.notFound("Snapshot", id);
    return toSnapshot(row);
  }

  async content(tenant: string, id: string): Promise<Content> {
    const { bytes } = await this.retrieve(tenant, id);
    const open = () =>
      openFile(this.store.blobs.pathOf(id)).catch((error) => {
        throw codeOf(error) === "ENOENT" ? errors.notFound("Snapshot", id) : error;
      });
    return { filename: `${id}.tar`, bytes, open };
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.retrieve(tenant, id);
    await this.store.snapshots.delete(id);
    await this.store.blobs.remove(id);
    return { id, object: "snapshot.deleted", deleted: true };
  }

  private async unpackInto(
    { tenant, config }: RunningContainer,
    sandbox: Sandbox,
    id: string,
    options?: UnpackOptions,
  ) {
    const tar = await (await this.content(tenant, id)).open();
    await unpack(sandbox, config.spec.diskBytes, "/", tar, options).finally(() => tar.destroy());
  }

  private async keep(
    { tenant, settings }: StorageOwner,
    { name, expires_after }: CreateSnapshotRequest,
    tar: Readable,
    source?: SnapshotSource,
  ): Promise<Snapshot> {
    const { blobs, snapshots } = this.store;
    const draft = await blobs.draft(tar);
    const now = Date.now();
    const row: SnapshotRow = {
      id: newId("snapshot"),
      tenant,
      name: name ?? null,
      bytes: draft.bytes,
      source: source ? JSON.stringify(source) : null,
      created_at: now,
      expires_at: expires_after ? now + expires_after.seconds * 1000 : null,
    };
    await blobs.keep(draft, row.id, () => snapshots.insert(row, settings)).finally(draft.discard);
    return toSnapshot(row);
  }
}

const toSnapshot = ({ id, name, bytes, created_at, expires_at }: SnapshotRow): Snapshot => ({
  id,
  object: "snapshot",
  name,
  bytes,
  created_at: unixSeconds(created_at),
  expires_at: expires_at && unixSeconds(expires_at),
});
