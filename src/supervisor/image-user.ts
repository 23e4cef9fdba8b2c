import { readFileSync } from "node:fs";
import { attempt } from "./errors.js";

export interface Account {
  uid: number;
  gid: number;
  home: string;
}

/** Reads a Dockerfile's USER as the engine does: a name must be in the image, and a number need not. */
export function resolveUser(spec: string): Account {
  const [user, group] = spec.split(":");
  const account = lookUp("/etc/passwd", user || "0");
  const gid = group ? lookUp("/etc/group", group)[2] : account[3];
  return { uid: Number(account[2]), gid: Number(gid ?? 0), home: account[5] || "/" };
}

/** The fields of an entry. In both files the first is the name, and the third the number. */
function lookUp(file: string, nameOrNumber: string): string[] {
  const number = nameOrNumber === "root" ? "0" : /^\d+$/.exec(nameOrNumber)?.[0];
  const entries = (attempt(() => readFileSync(file, "utf8")) ?? "").split("\n").map((line) => line.split(":"));
  const entry = entries.find(
    ([name, , id = ""]) => /^\d+$/.test(id) && (number ? id === number : name === nameOrNumber),
  );
  if (entry) return entry;
  if (number) return ["", "", number];
  throw new Error(`its USER names '${nameOrNumber}', which is not in its ${file}. Add it, or use a number`);
}
