import { createHash } from "node:crypto";

const MAGIC = 0xfeedfeed;
const VERSION = 2;
const TRUSTED_CERTIFICATE = 2;
const NO_DATE = Buffer.alloc(8);
/** The JDK's own store has this password, so programs that give one give this. */
const PASSWORD = "changeit";
/** The format fixes these words. */
const DIGEST_SALT = "Mighty Aphrodite";

function bigEndian(value: number, bytes: number): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeUIntBE(value, 0, bytes);
  return buffer;
}

const text = (ascii: string): Buffer[] => [bigEndian(ascii.length, 2), Buffer.from(ascii)];

/** Writes PEM certificates in the JKS format, which every Java reads, and reads without a password. */
export function toJavaKeyStore(pem: string): Buffer {
  const certificates = [...pem.matchAll(/-----BEGIN CERTIFICATE-----([^-]+)-----END/g)];
  const entries = certificates.flatMap(([, base64 = ""], index) => {
    const der = Buffer.from(base64, "base64");
    return [
      bigEndian(TRUSTED_CERTIFICATE, 4),
      ...text(`ca-${index}`),
      NO_DATE,
      ...text("X.509"),
      bigEndian(der.length, 4),
      der,
    ];
  });
  const body = Buffer.concat([
    ...[MAGIC, VERSION, certificates.length].map((value) => bigEndian(value, 4)),
    ...entries,
  ]);
  const digest = createHash("sha1").update(Buffer.from(PASSWORD, "utf16le").swap16()).update(DIGEST_SALT).update(body);
  return Buffer.concat([body, digest.digest()]);
}
