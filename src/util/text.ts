/** Returns the end of an id. Ids begin with their time, so it is their ends that differ. */
export const shortId = (id: string): string => id.slice(-8);

/** Replaces every occurrence of each secret. */
export const maskSecrets = (text: string, secrets: string[], mask: string): string =>
  secrets.reduce((masked, secret) => masked.replaceAll(secret, mask), text);
