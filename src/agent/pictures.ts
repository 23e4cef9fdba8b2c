import { imageTypeOf, MAX_PICTURE_BYTES } from "../channel/pictures.js";
import { type ContentPart, textContent } from "../models/model.js";
import type { ToolResult } from "./events.js";

/** The pictures of one call, on their way to the model. Only the latest are kept, since a prompt would hold no more. */
export class CallPictures {
  private readonly parts: ContentPart[] = [];
  private leftOut = 0;

  constructor(private readonly max: number) {}

  get bytes(): number {
    return this.parts.reduce((total, part) => total + (part.type === "image" ? part.url.length : 0), 0);
  }

  /** It comes from a sandbox, so it is checked here whatever has checked it there. */
  readonly add = (picture: Buffer | undefined): void => {
    const type = picture && picture.length <= MAX_PICTURE_BYTES && imageTypeOf(picture);
    if (type)
      this.parts.push({ type: "image", url: `data:${type};base64,${picture.toString("base64")}`, isPicture: true });
    if (!type || this.parts.length > this.max) this.leftOut++;
    if (this.parts.length > this.max) this.parts.shift();
  };

  attachTo(result: ToolResult): ToolResult {
    const note =
      this.max === 0
        ? "[shellyard] Pictures cannot be shown to this model."
        : `[shellyard] ${this.leftOut} of this call's pictures cannot be shown to you: too many, too large or unreadable.`;
    return { ...result, content: [...result.content, ...(this.leftOut > 0 ? textContent(note) : []), ...this.parts] };
  }
}
