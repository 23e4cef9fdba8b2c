import { lchownSync, lstatSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { FileAccess } from "../../channel/file-system.js";
import type { SupervisorConfig } from "../../channel/messages.js";
import { errorCode } from "../errors.js";
import { withAccount } from "../image-user.js";
import { asUser } from "../user.js";

/** Does synchronous work on files as the account, and again as root if that is refused and the request allows it. */
export function withAccess<Result>(
  config: SupervisorConfig,
  { account, mayBeRoot }: FileAccess,
  work: () => Result,
): Result {
  try {
    return asUser(withAccount(config, account), work);
  } catch (error) {
    if (mayBeRoot && (errorCode(error) === "EACCES" || errorCode(error) === "EPERM")) return work();
    throw error;
  }
}

/** Makes a folder and its missing parents, which belong to the account. Call it inside `withAccess`. */
export function makeFolders(path: string, access: FileAccess): void {
  if (lstatSync(path, { throwIfNoEntry: false })) return;
  makeFolders(dirname(path), access);
  mkdirSync(path);
  lchownSync(path, access.account.uid, access.account.gid);
}
