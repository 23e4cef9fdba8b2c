import { unescape as percentDecoded } from "node:querystring";
import { extension } from "mime-types";
import { imageTypeOf } from "../../channel/pictures.js";
import { type ContentPart, textContent } from "../../models/model.js";
import { formatSize } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import { decodeBase64 } from "../../protocol/parse.js";
import { type Content, readWhole } from "../../uploads/content.js";
import { isText } from "../../util/bytes.js";

/** Files that travel inside a request: from the client as `file_data`, and to a model that has no container. */

const MAX_INLINE_BYTES = 50 << 20;

const USE_A_CONTAINER = "Add a hosted shell or code_interpreter tool, and the model can read it in the container.";

/** Takes a data URL, or bare base64. */
export function readFileData(fileData: string, filename: string | null | undefined): { name: string; data: Buffer } {
  const [header = "", mediaType = ""] = /^data:([^;,]*)(?:;[^,]*)?,/i.exec(fileData) ?? [];
  const payload = fileData.slice(header.length);
  const isBase64 = header === "" || /;base64,$/i.test(header);
  return {
    name: filename || `file.${extension(mediaType) || "bin"}`,
    data: isBase64 ? decodeBase64(payload, "file_data") : Buffer.from(percentDecoded(payload)),
  };
}

export async function asImageUrl(file: Content): Promise<string> {
  const data = await readSmall(file, "Send a smaller image.");
  const type = imageTypeOf(data);
  if (type) return dataUrl(type, data);
  throw errors.invalid("input", `'${file.filename}' is not a PNG, JPEG, GIF or WebP image. Send it as an input_file.`);
}

export async function asPromptParts(file: Content): Promise<ContentPart[]> {
  const { filename } = file;
  const data = await readSmall(file, USE_A_CONTAINER);
  if (data.toString("latin1", 0, 5) === "%PDF-") {
    return [{ type: "document", filename, url: dataUrl("application/pdf", data) }];
  }
  if (isText(data)) {
    return textContent(`<file name=${JSON.stringify(filename)}>\n${new TextDecoder().decode(data)}\n</file>`);
  }
  throw errors.unsupported("input", `'${filename}' is neither a PDF nor UTF-8 text. ${USE_A_CONTAINER}`);
}

function readSmall(file: Content, advice: string): Promise<Buffer> {
  if (file.bytes <= MAX_INLINE_BYTES) return readWhole(file);
  const max = formatSize(MAX_INLINE_BYTES);
  throw errors.invalid("input", `'${file.filename}' is over the ${max} that can go to a model. ${advice}`);
}

const dataUrl = (type: string, data: Buffer): string => `data:${type};base64,${data.toString("base64")}`;
