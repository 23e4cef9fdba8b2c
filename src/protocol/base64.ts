import { errors } from "./errors.js";

/** Node's decoder skips what it does not know, which would turn a wrong value into a corrupt file. */
export function decodeBase64(text: string, param: string): Buffer {
  if (/[^\w+/=\s-]/.test(text)) throw errors.invalid(param, `'${param}' is not base64. Encode the file's bytes.`);
  return Buffer.from(text, "base64");
}
