import { unescape as percentDecode } from "node:querystring";
import type { Logger } from "pino";
import type { Reservation } from "../access/memory-budget.js";
import type { CitedFiles } from "../containers/files/cited-files.js";
import { type ContainerInputs, fileTag } from "../containers/files/container-inputs.js";
import type { RunningContainer } from "../containers/running-container.js";
import { download } from "../egress/download.js";
import { type ContentPart, textContent } from "../models/model.js";
import type { InputFile, InputImage } from "../protocol/responses/items.js";
import { inMemory } from "../uploads/content.js";
import type { Files } from "../uploads/files.js";
import { sha256 } from "../util/hash.js";
import { historyTooLarge } from "./input/history-selection.js";
import { asImageUrl, asPromptParts, readFileData } from "./input/inline-content.js";
import { type Citations, citeFiles, NO_CITATIONS } from "./output/citations.js";

export interface AttachmentDeps {
  files: Files;
  citedFiles: CitedFiles;
  inputs: ContainerInputs;
  outboundFetch: typeof fetch;
  log: Logger;
}

/** Files on their way into a response, and out of it. */
export class Attachments {
  constructor(private readonly deps: AttachmentDeps) {}

  /** What the model is given for a part. With a container, a file goes there and the model gets its path. */
  async describe(
    tenant: string,
    part: InputFile | InputImage,
    container: RunningContainer | undefined,
  ): Promise<ContentPart[]> {
    const { files, inputs } = this.deps;
    if (part.type === "input_image") {
      const url = part.image_url || (await asImageUrl(await files.content(tenant, part.file_id ?? "")));
      return [{ type: "image", url, detail: part.detail ?? undefined }];
    }
    if (part.file_id) {
      if (!container) return asPromptParts(await files.content(tenant, part.file_id));
      return savedAt(await inputs.attachStored(container, part.file_id, container.ended));
    }
    if (!part.file_data) return this.describeUrl(part.file_url ?? "", part.filename, container);
    const { name, data } = readFileData(part.file_data, part.filename);
    if (!container) return asPromptParts(inMemory(name, data));
    return savedAt(await inputs.attachInline(container, inMemory(name, data), sha256(data), container.ended));
  }

  /** A container gets the file once, so a later turn does not depend on the URL. */
  private async describeUrl(
    url: string,
    filename: string | null | undefined,
    container: RunningContainer | undefined,
  ): Promise<ContentPart[]> {
    const { inputs, outboundFetch } = this.deps;
    const name = filename || percentDecode(url.split(/[?#]/)[0]?.split("/").pop() ?? "") || "download";
    const fetchFile = async () => inMemory(name, await download(outboundFetch, url));
    if (!container) return asPromptParts(await fetchFile());
    return savedAt(await inputs.attachOnce(container, fileTag(name, sha256(url)), fetchFile, container.ended));
  }

  /** Returns a function that fetches each image once, for one response. */
  imageFetcher(memory: Reservation, maxBytes: number): (url: string) => Promise<string> {
    const fetched = new Map<string, Promise<string>>();
    let bytes = 0;
    const fetchImage = async (url: string) => {
      if (bytes > maxBytes) throw historyTooLarge(maxBytes);
      const image = await asImageUrl(
        inMemory("image_url", await download(this.deps.outboundFetch, url, "An 'image_url'")),
      );
      bytes += image.length;
      await memory.add(image.length);
      return image;
    };
    return (url) => {
      const image = fetched.get(url) ?? fetchImage(url);
      fetched.set(url, image);
      return image;
    };
  }

  /** Never rejects: an answer without its citations is better than none. */
  cite(container: RunningContainer, text: string, figurePaths: string[]): Promise<Citations> {
    return citeFiles(this.deps.citedFiles, container, text, figurePaths).catch((error) => {
      this.deps.log.warn({ err: error, container: container.id }, "The files that an answer names were not cited.");
      return NO_CITATIONS;
    });
  }
}

/** The `#` makes it a comment to the model `literal`, which runs what the user wrote. */
const savedAt = (path: string): ContentPart[] => textContent(`# Attached file, saved in the container: ${path}`);
