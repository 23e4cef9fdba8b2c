/** The rules for names and links that come from a sandbox, shared by everything that writes them to the user's disk. */

/** Includes the spellings that macOS and Windows take for the same name. */
const isGitName = (name: string): boolean =>
  /^(\.git|git~1)[. ]*(:.*)?$/i.test(name.replace(/\p{Default_Ignorable_Code_Point}/gu, ""));

/** A sandbox that could write a repository's hooks or config could make git run its code on this machine. */
export const isInGitFolder = (path: string): boolean => path.split("/").some(isGitName);

/**
 * Returns where a link in the folder `parents` leads, as the folder that it climbs to and the names below that. Returns
 * nothing if it could lead out of the root. `..` may only come first: after a name, which may be a link, it could go anywhere.
 */
export function resolveLinkTarget(parents: string[], target: string): { base: string[]; names: string[] } | undefined {
  const steps = target.split("/").filter((step) => step !== "" && step !== ".");
  const climbs = steps.lastIndexOf("..") + 1;
  if (!target || target.startsWith("/") || climbs > parents.length) return undefined;
  if (steps.slice(0, climbs).some((step) => step !== "..")) return undefined;
  return { base: parents.slice(0, parents.length - climbs), names: steps.slice(climbs) };
}
