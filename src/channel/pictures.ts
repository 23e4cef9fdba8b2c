/** The pictures that a sandbox has for the model. The server, the supervisor and `view_image` agree on these. */

/** In base64 this is just under the 5 MB that the strictest providers take. */
export const MAX_PICTURE_BYTES = 3.5 * 2 ** 20;
export const MAX_PICTURES_PER_COMMAND = 8;

/** Where `view_image` leaves its copies, for the command with this tag. */
export const picturesDir = (tag: number | string): string => `/tmp/.shellyard-pictures-${tag}`;

const SIGNATURES = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8/,
  "image/webp": /^RIFF.{4}WEBP/s,
};

/** Returns the media type of an image in a format that models read. */
export function imageTypeOf(data: Buffer): string | undefined {
  const start = data.toString("latin1", 0, 12);
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
}
