import { sha256 } from "../util/hash.js";

const MAX_NAME_LENGTH = 64;
const DIGEST_LENGTH = 8;
/** Codex puts its ordinary tools in this namespace, and its prompts call them by their bare names. */
const DEFAULT_NAMESPACE = "functions";

/** A name that upstreams would refuse is shortened and gets a digest. */
export function fitName(whole: string): string {
  const fitted = whole.replace(/[^\w-]/g, "_");
  if (fitted === whole && whole.length <= MAX_NAME_LENGTH) return whole;
  return `${fitted.slice(0, MAX_NAME_LENGTH - DIGEST_LENGTH - 1)}_${sha256(whole).slice(0, DIGEST_LENGTH)}`;
}

export interface QualifiedName {
  name: string;
  namespace?: string | null | undefined;
}

/** Chat Completions has no namespaces, so the model sees one as the start of a name. */
export const flatName = ({ name, namespace }: QualifiedName): string =>
  namespace && namespace !== DEFAULT_NAMESPACE ? fitName(`${namespace}__${name}`) : name;
