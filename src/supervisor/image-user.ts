import { readFileSync } from "node:fs";
import { type Account, IMAGE_USER, type ImageProgram, type SupervisorConfig } from "../channel/messages.js";
import { attempt } from "./errors.js";

/** Reads a Dockerfile's USER as the engine does: a name must be in the image, and a number need not. */
export function resolveUser(spec: string): Account {
  const [user, group] = spec.split(":");
  const [name, , uid, ownGid, , home] = lookUp("/etc/passwd", user || "0");
  const gid = Number((group ? lookUp("/etc/group", group)[2] : ownGid) ?? 0);
  // Root needs no other groups, and nobody else gets root's.
  const groups = group || !name || uid === "0" ? [] : groupsOf(name).filter((id) => id !== 0 && id !== gid);
  return { name: name || (uid === "0" ? "root" : `user${uid}`), uid: Number(uid), gid, groups, home: home || "/" };
}

/** Like `resolveUser`, and also knows the word for the image's own user. */
export function findUser(config: SupervisorConfig, name: string): Account {
  if (!config.toolsDir) throw new Error("only a container has other users");
  if (name !== IMAGE_USER) return resolveUser(name);
  const { user, home } = imageProgram(config);
  return { ...resolveUser(user), ...(home && { home }) };
}

export function imageProgram({ image, pod }: SupervisorConfig): ImageProgram {
  if (pod) throw new Error("Kubernetes does not tell an image's USER, WORKDIR, ENTRYPOINT or HEALTHCHECK. Name them");
  if (!image) throw new Error("only a container has an image");
  return image;
}

/** Returns the config under which a program runs as this user. One with no home keeps that of the commands' user. */
export function withAccount(config: SupervisorConfig, account: Account | undefined): SupervisorConfig {
  if (!account) return config;
  const { name, uid, gid, groups, home } = account;
  return { ...config, uid, gid, groups, env: { ...config.env, USER: name, ...(home !== "/" && { HOME: home }) } };
}

export interface Names {
  users: Map<number, string>;
  groups: Map<number, string>;
}

/** Where an id has several names, the first counts, as it does for `ls`. */
export function readNames(): Names {
  const namesIn = (file: string) =>
    new Map(
      entriesOf(file)
        .reverse()
        .map(([name = "", , id]) => [Number(id), name]),
    );
  return { users: namesIn("/etc/passwd"), groups: namesIn("/etc/group") };
}

/** The home folders of the commands' user, under each of its names. */
export const homesOf = ({ uid }: SupervisorConfig): string[] =>
  entriesOf("/etc/passwd").flatMap(([, , id, , , home]) => (Number(id) === uid && home ? home : []));

/** The entries of /etc/passwd or /etc/group. In both the first field is the name, and the third the number. */
const entriesOf = (file: string): string[][] =>
  (attempt(() => readFileSync(file, "utf8")) ?? "")
    .split("\n")
    .map((line) => line.split(":"))
    .filter(([, , id = ""]) => /^\d{1,9}$/.test(id));

const groupsOf = (user: string): number[] =>
  entriesOf("/etc/group").flatMap(([, , id, members = ""]) => (members.split(",").includes(user) ? Number(id) : []));

function lookUp(file: string, nameOrNumber: string): string[] {
  const number = nameOrNumber === "root" ? "0" : /^\d{1,9}$/.exec(nameOrNumber)?.[0];
  const entry = entriesOf(file).find(([name, , id]) => (number ? id === number : name === nameOrNumber));
  if (entry) return entry;
  if (number) return ["", "", number];
  throw new Error(`the user or group '${nameOrNumber}' is not in its ${file}. Add it, or use a number`);
}
