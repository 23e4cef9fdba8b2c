import { posix } from "node:path";
import type { ContainerFile } from "../../protocol/files.js";
import type { Store } from "../../store/store.js";
import type { Content } from "../../uploads/content.js";
import { codeOf } from "../../util/errors.js";
import { storedConfig } from "../config.js";
import { toContainerFile } from "../files/container-files.js";
import type { OwnedContainers } from "../owned-containers.js";
import { readBlob } from "./parked-blob.js";

/** The copies of a parked container's cited files. Clients fetch those whenever an old chat is shown, which must not wake it. */
export class CitedFiles {
  constructor(
    private readonly store: Store,
    private readonly owned: OwnedContainers,
  ) {}

  /** Resolves with nothing unless the container is parked and has a copy of the file. */
  async retrieve(tenant: string, containerId: string, id: string): Promise<ContainerFile | undefined> {
    return (await this.find(tenant, containerId, id))?.file;
  }

  /** Like `retrieve`. The content is open already, since a wake removes the copy. */
  async open(tenant: string, containerId: string, id: string): Promise<(Content & { close(): void }) | undefined> {
    const found = await this.find(tenant, containerId, id);
    if (!found) return undefined;
    const { row, file, start } = found;
    try {
      const stream = await readBlob(this.store.blobs, row, start, file.bytes);
      return {
        filename: posix.basename(file.path),
        bytes: file.bytes,
        open: async () => stream,
        close: () => stream.destroy(),
      };
    } catch (error) {
      if (codeOf(error) === "ENOENT") return undefined;
      throw error;
    }
  }

  private async find(tenant: string, containerId: string, id: string) {
    if (this.owned.peek(tenant, containerId)) return undefined;
    const row = await this.owned.transitions.run(containerId, () => this.store.containers.find(tenant, containerId));
    const copy = row?.status === "parked" && storedConfig(row).parked?.citedFiles.find((cited) => cited.id === id);
    const fileRow = copy && (await this.store.containerFiles.findFile(containerId, id));
    return row && copy && fileRow ? { row, start: copy.start, file: toContainerFile(fileRow, copy) } : undefined;
  }
}
