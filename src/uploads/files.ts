import { type Deletion, type Page, toPage } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { FileFields, FileObject, ListFilesQuery } from "../protocol/files.js";
import { newId, unixSeconds } from "../protocol/ids.js";
import type { StorageOwner } from "../store/storage-quota.js";
import type { Store } from "../store/store.js";
import type { FileRow } from "../store/tables.js";
import { codeOf } from "../util/errors.js";
import { type Content, openFile, type Upload, withoutFolders } from "./content.js";

/** The Files API, apart from HTTP. */
export class Files {
  constructor(private readonly store: Store) {}

  async create({ tenant, settings }: StorageOwner, upload: Upload, fields: FileFields): Promise<FileObject> {
    const now = Date.now();
    const seconds = fields["expires_after[seconds]"];
    const row: FileRow = {
      id: newId("file"),
      tenant,
      filename: withoutFolders(upload.filename),
      purpose: fields.purpose,
      bytes: upload.bytes,
      created_at: now,
      expires_at: seconds ? now + seconds * 1000 : null,
    };
    await this.store.blobs.keep(upload, row.id, () => this.store.files.insert(row, settings));
    return toFileObject(row);
  }

  async list(tenant: string, query: ListFilesQuery): Promise<Page<FileObject>> {
    return toPage((await this.store.files.list(tenant, query)).map(toFileObject), query.limit);
  }

  async retrieve(tenant: string, id: string): Promise<FileObject> {
    const row = await this.store.files.find(tenant, id);
    if (!row) throw errors.fileNotFound(id);
    return toFileObject(row);
  }

  async content(tenant: string, id: string): Promise<Content> {
    const { filename, bytes } = await this.retrieve(tenant, id);
    const open = () =>
      openFile(this.store.blobs.pathOf(id)).catch((error) => {
        throw codeOf(error) === "ENOENT" ? errors.fileNotFound(id) : error;
      });
    return { filename, bytes, open };
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.retrieve(tenant, id);
    await this.store.files.delete(tenant, id);
    await this.store.blobs.remove(id);
    return { id, object: "file", deleted: true };
  }
}

const toFileObject = ({ id, bytes, created_at, expires_at, filename, purpose }: FileRow): FileObject => ({
  id,
  object: "file",
  bytes,
  created_at: unixSeconds(created_at),
  expires_at: expires_at && unixSeconds(expires_at),
  filename,
  purpose,
  status: "processed",
  status_details: null,
});
