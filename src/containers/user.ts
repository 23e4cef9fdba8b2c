import type { Account } from "../channel/messages.js";
import { errors } from "../protocol/errors.js";
import { SupervisorError } from "../sandbox/channel-errors.js";
import { DEFAULT_UID, type SandboxSpec } from "../sandbox/runtime.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { Settings } from "../settings/schema.js";

type User = Pick<SandboxSpec, "root" | "uid" | "gid" | "userName">;

/** Reads the option `user`. Without a gid, the group has the user's number. Other names are the image's to explain. */
export function parseUser(text: string): User {
  const named = text === "root" ? 0 : text === "oai" ? DEFAULT_UID : undefined;
  if (named === undefined && !/^[\d:]+$/.test(text)) return { root: false, userName: text };
  const [uid = 0, gid = uid] = named === undefined ? text.split(":").map(Number) : [named];
  const isStandard = gid === uid && (uid === 0 || uid === DEFAULT_UID);
  return { root: uid === 0, ...(!isStandard && { uid, gid }) };
}

export const showUser = ({ root, uid, gid, userName }: User): string =>
  userName ?? (uid === undefined ? (root ? "root" : "oai") : `${uid}:${gid}`);

export const rootNotAllowed = () =>
  errors.invalid("user", "Commands may not run as root. The operator can allow it with the setting root.");

export const findAccount = async (
  sandbox: Sandbox,
  user: string | null | undefined,
  spec: SandboxSpec,
  settings: Settings,
): Promise<Account | undefined> => (user ? requireAccount(sandbox, user, spec, settings) : undefined);

/** Looks up the user of one command or copy, and holds it to the setting `root`. */
export async function requireAccount(
  sandbox: Sandbox,
  user: string,
  spec: SandboxSpec,
  settings: Settings,
): Promise<Account> {
  const { root, uid = root ? 0 : DEFAULT_UID, gid = uid, userName = `${uid}:${gid}` } = parseUser(user);
  const account = await sandbox.findUser(userName).catch((error) => {
    if (!(error instanceof SupervisorError)) throw error;
    throw errors.invalid("user", `The container cannot act as '${user}': ${error.message}.`);
  });
  if (account.uid !== 0 && account.gid !== 0) return account;
  if (settings.root === "never") throw rootNotAllowed();
  if (spec.root || spec.rootService) return account;
  throw errors.invalid("user", "This container was created before it could have a root user. Create a new one.");
}
