import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { sha256 } from "./hash.js";

const IV_BYTES = 12;
const TAG_BYTES = 16;

const keyFrom = (secret: string): Buffer => Buffer.from(sha256(`seal\0${secret}`), "hex");

/** Makes a value unreadable and unalterable for anyone without the secret. */
export function seal(secret: string, value: unknown): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv("aes-256-gcm", keyFrom(secret), iv);
  return Buffer.concat([iv, cipher.update(JSON.stringify(value)), cipher.final(), cipher.getAuthTag()]).toString(
    "base64url",
  );
}

/** Gives nothing for text that was not sealed with this secret. */
export function unseal<Value>(secret: string, sealed: string): Value | undefined {
  const bytes = Buffer.from(sealed, "base64url");
  try {
    const decipher = createDecipheriv("aes-256-gcm", keyFrom(secret), bytes.subarray(0, IV_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    return JSON.parse(
      Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString(),
    );
  } catch {
    return undefined;
  }
}
