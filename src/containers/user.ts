import { DEFAULT_UID, type SandboxSpec } from "../sandbox/runtime.js";

type User = Pick<SandboxSpec, "root" | "uid" | "gid">;

/** Reads the option `user`. Without a gid, the group has the user's number. */
export function parseUser(text: string): User {
  const named = text === "root" ? 0 : text === "oai" ? DEFAULT_UID : undefined;
  const [uid = 0, gid = uid] = named === undefined ? text.split(":").map(Number) : [named];
  const isStandard = gid === uid && (uid === 0 || uid === DEFAULT_UID);
  return { root: uid === 0, ...(!isStandard && { uid, gid }) };
}

export const showUser = ({ root, uid, gid }: User): string =>
  uid === undefined ? (root ? "root" : "oai") : `${uid}:${gid}`;
