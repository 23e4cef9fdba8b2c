/** Returns the end of an id. Ids begin with their time, so it is their ends that differ. */
export const shortId = (id: string): string => id.slice(-8);

/** Replaces every occurrence of each secret. */
export const maskSecrets = (text: string, secrets: string[], mask: string): string =>
  secrets.reduce((masked, secret) => masked.replaceAll(secret, mask), text);

/** Keeps both ends, where a command's purpose and its verdict usually are. */
export function cutText(text: string, length: number): string {
  if (text.length <= length) return text;
  const head = text.slice(0, Math.ceil(length / 2)).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - Math.floor(length / 2)).replace(/^[\udc00-\udfff]/, "");
  const cut = `${head}\n[... cut to fit the context ...]\n${tail}`;
  return cut.length < text.length ? cut : text;
}

/** Cuts the strings inside a JSON text, so that it stays JSON. */
export function cutJson(json: string, length: number): string {
  if (json.length <= length) return json;
  try {
    const cut = JSON.stringify(JSON.parse(json), (_, value) =>
      typeof value === "string" ? cutText(value, length) : value,
    );
    return cut.length < json.length ? cut : json;
  } catch {
    return "{}";
  }
}

export const pluralize = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
