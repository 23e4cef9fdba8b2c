import { isUtf8 } from "node:buffer";

export const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !bytes.includes(0);

/** Node's decoder skips characters that it does not know, which would turn a wrong value into a corrupt file. */
export const isBase64 = (text: string): boolean => !/[^\w+/=\s-]/.test(text);
