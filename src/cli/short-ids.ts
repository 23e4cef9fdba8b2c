import { oneLine } from "../util/escape.js";

const MAX_NAMED = 5;

export const fitsId = (id: string, given: string): boolean =>
  given !== "" && (id.startsWith(given) || id.replace(/^[a-z]+_/, "").startsWith(given) || id.endsWith(given));

/** Returns the one id that equals, begins with or ends with `given`. `hint` tells the user where to find the ids. */
export function findId(ids: string[], given: string, kind: string, hint: string): string {
  if (ids.includes(given)) return given;
  const matches = ids.filter((id) => fitsId(id, given));
  const [only] = matches;
  if (!only) throw new Error(`No ${kind} has an id that begins or ends with '${given}'. ${hint}`);
  if (matches.length === 1) return only;
  const named = matches.slice(0, MAX_NAMED).map(oneLine).join("\n  ");
  throw new Error(`'${given}' fits ${matches.length} ${kind}s. Give more of the id:\n  ${named}`);
}
