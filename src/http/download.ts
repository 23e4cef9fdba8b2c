import { pipeline } from "node:stream/promises";
import { errors } from "../protocol/errors.js";
import type { Content } from "../uploads/content.js";
import type { Context } from "./route.js";

/** Sends a file as an attachment, which a browser will not run. One that is cut off breaks the connection. */
export async function sendDownload({ response, signal }: Context, file: Content): Promise<undefined> {
  const content = await file.open();
  response.attachment(file.filename).set({ "content-length": file.bytes, "x-content-type-options": "nosniff" });
  try {
    await pipeline(exactly(file.bytes, content), response, { signal });
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    content.destroy();
  }
}

/** A container's file can grow or shrink after its length has been sent. */
async function* exactly(bytes: number, content: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let missing = bytes;
  for await (const chunk of content) {
    yield chunk.subarray(0, missing);
    missing -= chunk.length;
    if (missing < 0) return;
  }
  if (missing > 0) throw errors.conflict("file_changed", "The file shrank while it was being sent. Try again.");
}
