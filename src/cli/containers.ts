import { Command } from "commander";
import type { Deletion } from "../protocol/common.js";
import type { Container } from "../protocol/containers.js";
import { shortId } from "../util/text.js";
import { type ConnectionFlags, connect, withConnectionFlags } from "./connect.js";
import { localTime, printJson, printTable } from "./print.js";
import { findId } from "./short-ids.js";

interface Flags extends ConnectionFlags {
  all?: boolean;
  json?: boolean;
}

export const psCommand = (): Command =>
  withConnectionFlags(new Command("ps"))
    .description("list a running server's containers")
    .option("-a, --all", "list the expired ones too")
    .option("--json", "print JSON")
    .action(ps);

export const rmCommand = (): Command =>
  withConnectionFlags(new Command("rm"))
    .description("remove containers from a running server")
    .argument("[id...]", "a container's id, or a unique beginning or end of it")
    .option("-a, --all", "remove all that this key can see")
    .option("--json", "print JSON")
    .action(rm);

async function ps(flags: Flags): Promise<void> {
  const containers = (await connect(flags).listAll<Container>("/containers")).filter(
    ({ status }) => flags.all || status === "running",
  );
  if (flags.json) return printJson(containers);
  printTable(
    ["ID", "NAME", "IMAGE", "STATUS", "MEMORY", "LAST ACTIVE"],
    containers.map(({ id, name, image, status, memory_limit, last_active_at }) => [
      shortId(id),
      name,
      image,
      status,
      memory_limit,
      localTime(last_active_at * 1000),
    ]),
  );
}

async function rm(given: string[], flags: Flags): Promise<void> {
  if (given.length > 0 === Boolean(flags.all))
    throw new Error("Give either ids, which 'shellyard ps' lists, or --all.");
  const server = connect(flags);
  const known = (await server.listAll<Container>("/containers")).map(({ id }) => id);
  // Every id is resolved first, so that a typo removes nothing.
  const ids = flags.all ? known : given.map((id) => findId(known, id, "container", "'shellyard ps' lists them."));
  const deletions: Deletion[] = [];
  for (const id of new Set(ids)) {
    deletions.push(await server.json<Deletion>("DELETE", `/containers/${id}`));
    if (!flags.json) console.log(id);
  }
  if (flags.json) printJson(deletions);
}
