import type { Session } from "../containers/session.js";
import type { ContentPart } from "../models/model.js";
import { errors } from "../protocol/errors.js";
import type { FileCitation, InputFile, InputImage } from "../protocol/items.js";

/** Files on their way into a response, and out of it. */
export class Attachments {
  async describe(_tenant: string, part: InputFile | InputImage, _session: Session | undefined): Promise<ContentPart[]> {
    if (part.type === "input_image" && part.image_url)
      return [{ type: "image", url: part.image_url, detail: part.detail ?? undefined }];
    throw errors.unsupported("input", "Shellyard does not support files in messages.");
  }

  async cite(_session: Session, _text: string): Promise<FileCitation[]> {
    return [];
  }
}
