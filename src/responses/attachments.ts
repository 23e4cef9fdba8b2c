import { unescape as percentDecode } from "node:querystring";
import type { Logger } from "pino";
import type { ContainerFiles } from "../containers/files/container-files.js";
import { type Provisions, tagOf } from "../containers/files/container-inputs.js";
import type { Session } from "../containers/running-container.js";
import { download } from "../egress/download.js";
import { type ContentPart, textContent } from "../models/model.js";
import type { FileCitation, InputFile, InputImage } from "../protocol/items.js";
import { inMemory } from "../uploads/content.js";
import type { Files } from "../uploads/files.js";
import { sha256 } from "../util/seal.js";
import { asImageUrl, asPromptParts, readFileData } from "./input/inline-content.js";
import { citeFiles } from "./output/citations.js";

export interface AttachmentServices {
  files: Files;
  containerFiles: ContainerFiles;
  provisions: Provisions;
  outboundFetch: typeof fetch;
  log: Logger;
}

/** Files on their way into a response, and out of it. */
export class Attachments {
  constructor(private readonly services: AttachmentServices) {}

  /** What the model is given for a part. With a container, a file goes there and the model gets its path. */
  async describe(tenant: string, part: InputFile | InputImage, session: Session | undefined): Promise<ContentPart[]> {
    const { files, provisions } = this.services;
    if (part.type === "input_image") {
      const url = part.image_url || (await asImageUrl(await files.content(tenant, part.file_id ?? "")));
      return [{ type: "image", url, detail: part.detail ?? undefined }];
    }
    if (part.file_id) {
      if (!session) return asPromptParts(await files.content(tenant, part.file_id));
      return savedAt(await provisions.attachStored(session, part.file_id, session.ended));
    }
    if (!part.file_data) return this.describeUrl(part.file_url ?? "", part.filename, session);
    const { name, data } = readFileData(part.file_data, part.filename);
    if (!session) return asPromptParts(inMemory(name, data));
    return savedAt(await provisions.attachInline(session, inMemory(name, data), sha256(data), session.ended));
  }

  /** A container gets the file once, so a later turn does not depend on the URL. */
  private async describeUrl(
    url: string,
    filename: string | null | undefined,
    session: Session | undefined,
  ): Promise<ContentPart[]> {
    const { provisions, outboundFetch } = this.services;
    const name = filename || percentDecode(url.split(/[?#]/)[0]?.split("/").pop() ?? "") || "download";
    const fetchFile = async () => inMemory(name, await download(outboundFetch, url));
    if (!session) return asPromptParts(await fetchFile());
    return savedAt(await provisions.attachOnce(session, tagOf(name, sha256(url)), fetchFile, session.ended));
  }

  /** Never rejects: an answer without its citations is better than none. */
  cite(session: Session, text: string, figurePaths: string[]): Promise<FileCitation[]> {
    return citeFiles(this.services.containerFiles, session, text, figurePaths).catch((error) => {
      this.services.log.warn({ err: error, container: session.id }, "The files that an answer names were not cited.");
      return [];
    });
  }
}

/** The `#` makes it a comment to the model `literal`, which runs what the user wrote. */
const savedAt = (path: string): ContentPart[] => textContent(`# Attached file, saved in the container: ${path}`);
