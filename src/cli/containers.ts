import { Command, InvalidArgumentError } from "commander";
import { type Deletion, formatSize } from "../protocol/common.js";
import type { Container } from "../protocol/containers.js";
import { shortId } from "../util/text.js";
import { connect, withConnectionFlags } from "./connect.js";
import type { ConnectionFlags } from "./given-url.js";
import { localTime, printJson, printTable } from "./print.js";
import { findId } from "./short-ids.js";

interface Flags extends ConnectionFlags {
  all?: boolean;
  json?: boolean;
  session?: string;
  metadata?: [key: string, value: string][];
}

function addPair(text: string, pairs: Flags["metadata"] = []): Flags["metadata"] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Write it as KEY=VALUE.");
  return [...pairs, [text.slice(0, at), text.slice(at + 1)]];
}

const withFilterFlags = (command: Command): Command =>
  withConnectionFlags(command)
    .option("--session <key>", "only the one with this session key")
    .option("--metadata <key=value>", "only those with this metadata; can be repeated", addPair);

export const psCommand = (): Command =>
  withFilterFlags(new Command("ps"))
    .option("-a, --all", "list the expired ones too")
    .option("--json", "print JSON")
    .action(ps);

export const rmCommand = (): Command =>
  withFilterFlags(new Command("rm"))
    .argument("[id...]", "a container's id, or a unique beginning or end of it")
    .option("-a, --all", "remove all that this key can see")
    .option("--json", "print JSON")
    .action(rm);

async function listMatching(
  server: ReturnType<typeof connect>,
  { session, metadata = [] }: Flags,
): Promise<Container[]> {
  const filter = Object.fromEntries(metadata.map(([key, value]) => [`metadata[${key}]`, value]));
  const listed = await server.listAll<Container>(
    "/containers",
    session === undefined ? filter : { ...filter, session },
  );
  // An older server ignores the filter, and `rm` would then remove everything.
  return listed.filter(
    (container) =>
      (session === undefined || container.session === session) &&
      metadata.every(([key, value]) => container.metadata?.[key] === value),
  );
}

async function ps(flags: Flags): Promise<void> {
  const containers = (await listMatching(connect(flags), flags)).filter(
    ({ status }) => flags.all || status === "running",
  );
  if (flags.json) return printJson(containers);
  printTable(
    ["ID", "NAME", "IMAGE", "STATUS", "MEMORY", "LAST ACTIVE", "PARKED DISK"],
    containers.map(({ id, name, image, status, memory_limit, last_active_at, parked_until, parked_bytes }) => [
      shortId(id),
      name,
      image,
      parked_until ? "parked" : status,
      memory_limit,
      localTime(last_active_at * 1000),
      parked_bytes === undefined ? "-" : formatSize(parked_bytes),
    ]),
  );
}

async function rm(given: string[], flags: Flags): Promise<void> {
  const takesAllMatches = Boolean(flags.all || flags.metadata) || flags.session !== undefined;
  if (given.length > 0 === takesAllMatches)
    throw new Error("Give either ids, which 'shellyard ps' lists, or --all, --session or --metadata.");
  const server = connect(flags);
  const known = (await listMatching(server, flags)).map(({ id }) => id);
  // Every id is resolved first, so that a typo removes nothing.
  const ids = takesAllMatches ? known : given.map((id) => findId(known, id, "container", "'shellyard ps' lists them."));
  const deletions: Deletion[] = [];
  for (const id of new Set(ids)) {
    deletions.push(await server.json<Deletion>("DELETE", `/containers/${id}`));
    if (!flags.json) console.log(id);
  }
  if (flags.json) printJson(deletions);
}
