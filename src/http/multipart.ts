import type { IncomingMessage } from "node:http";
import busboy, { type Busboy, type Limits } from "busboy";
import type { KeyedRequest } from "../access/idempotency.js";
import { formatSize } from "../protocol/common.js";
import { ApiError, errors } from "../protocol/errors.js";
import { type Drafts, openFile, type Upload } from "../uploads/content.js";
import { messageOf } from "../util/errors.js";
import { onAbort } from "../util/signals.js";
import { type Context, keyed } from "./route.js";

/** Room for boundaries, headers and fields, when a body's length is compared with the limit on its files. */
const ENVELOPE_BYTES = 1 << 20;
const FIELD_LIMITS = { fields: 50, fieldSize: 4096 };

export interface FormRules {
  drafts: Drafts;
  /** The field that holds the files, with or without `[]`. */
  field: string;
  maxFiles: number;
  /** For all files together. */
  maxBytes: number;
  /** The setting behind `maxBytes`, if there is one. */
  setting?: string;
}

export interface Form {
  fields: Record<string, string>;
  files: [Upload, ...Upload[]];
  /** The request as `Idempotency-Key` sees it: a retry has another boundary, and the same parts. */
  keyed: KeyedRequest;
}

/** Streams a form's files to disk and lends them to `work`. Those that it does not keep are removed. */
export async function withForm<Result>(
  context: Context,
  rules: FormRules,
  work: (form: Form) => Promise<Result>,
): Promise<Result> {
  const fields: Record<string, string> = {};
  const arriving: Promise<Upload>[] = [];
  try {
    await readParts(context, rules, fields, arriving);
    const [first, ...others] = await Promise.all(arriving);
    if (!first) throw missingFile(rules);
    const files: Form["files"] = [first, ...others];
    const body = [fields, files.map(({ filename, sha256 }) => [filename, sha256])];
    return await work({ fields, files, keyed: keyed({ ...context, body }) });
  } finally {
    await Promise.allSettled(arriving.map(async (upload) => (await upload).discard()));
  }
}

function readParts(context: Context, rules: FormRules, fields: Form["fields"], arriving: Promise<Upload>[]) {
  const { request, signal } = context;
  if (!request.is("multipart")) throw missingFile(rules);
  if (Number(request.get("content-length")) > rules.maxBytes + ENVELOPE_BYTES) throw tooLarge(rules);
  const parser = createFormParser(request, { ...FIELD_LIMITS, files: rules.maxFiles });
  let bytes = 0;
  let unlink = () => {};

  return new Promise<void>((resolve, reject) => {
    parser.on("field", (name, value) => Object.assign(fields, { [name]: value }));
    parser.on("file", (field, content, { filename = "" }) => {
      content.on("error", () => {});
      if (parser.destroyed || field?.replace(/\[\]$/, "") !== rules.field) return void content.resume();
      if (filename.includes("\0")) return reject(errors.invalid(rules.field, "A file's name must not hold a NUL."));
      const upload = rules.drafts
        .draft(content)
        .then((draft) => ({ ...draft, filename: unescapeFilename(filename), open: () => openFile(draft.path) }));
      upload.catch((error) => reject(parser.errored ? malformedForm(parser.errored) : error));
      arriving.push(upload);
      content.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > rules.maxBytes) reject(tooLarge(rules));
      });
    });
    parser.on("filesLimit", () => reject(tooManyFiles(rules)));
    parser.on("error", (error) => reject(malformedForm(error))).on("finish", resolve);
    unlink = onAbort(signal, () => reject(signal.reason));
    request.pipe(parser);
  }).finally(() => {
    unlink();
    // The rest is read and dropped, since many clients look at the answer only once they have sent everything.
    request.unpipe(parser).resume();
    parser.destroy(new Error("The form was not read to its end"));
  });
}

export function createFormParser(request: IncomingMessage, limits: Limits): Busboy {
  try {
    return busboy({ headers: request.headers, defParamCharset: "utf8", preservePath: true, limits });
  } catch (error) {
    throw malformedForm(error);
  }
}

/** Forms escape three characters of a name, and no others. */
export const unescapeFilename = (filename: string): string => filename.replace(/%(22|0A|0D)/g, decodeURIComponent);

export const malformedForm = (error: unknown) =>
  errors.invalid(null, `The multipart body cannot be read: ${messageOf(error)}.`);

const tooLarge = ({ maxBytes, setting }: FormRules) => errors.tooLarge("The upload", formatSize(maxBytes), setting);

const tooManyFiles = ({ field, maxFiles }: FormRules) =>
  errors.invalid(field, `Too many files: one request takes at most ${maxFiles}.`);

const missingFile = ({ field }: FormRules) =>
  new ApiError(
    400,
    "missing_required_parameter",
    `Missing required parameter: '${field}'. Send it as a part of a multipart/form-data body, with a file name.`,
    field,
  );
