import { stat } from "node:fs/promises";
import path, { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { Command } from "commander";
import type { Box } from "../../client/box.js";
import { packPath } from "../../client/files/pack-path.js";
import { renameEntries } from "../../client/files/rename-entries.js";
import { unpack } from "../../client/files/unpack.js";
import { codeOf } from "../../util/errors.js";
import { oneLine } from "../../util/escape.js";
import { withConnectionFlags } from "../connect.js";
import type { ConnectionFlags } from "../given-url.js";
import { say, warn } from "../print.js";
import { openBox } from "./open-box.js";

type Kind = "folder" | "file" | "missing";

interface Place {
  path: string;
  kind: Kind;
  /** The rules for paths where it is. */
  paths: typeof posix;
}

export const cpCommand = (): Command =>
  withConnectionFlags(new Command("cp"))
    .argument("<source>", "CONTAINER:PATH, a local path, or - for a tar on stdin")
    .argument("<destination>", "the same, with - for a tar on stdout")
    .action(cp);

async function cp(source: string, destination: string, flags: ConnectionFlags): Promise<void> {
  const [from, to] = [inContainer(source), inContainer(destination)];
  if (from && !to) return copyOut(await openBox(flags, from.container), from.path, destination);
  if (to && !from) return copyIn(await openBox(flags, to.container), source, to.path);
  throw new Error("Write exactly one of the two as CONTAINER:PATH. Begin a local name that has a colon with ./");
}

function inContainer(text: string): { container: string; path: string } | undefined {
  const [, container, inside] = path.isAbsolute(text) ? [] : (/^([^./:][^/:]*):(.*)$/s.exec(text) ?? []);
  return container ? { container, path: inside || "." } : undefined;
}

async function copyIn(box: Box, local: string, remote: string): Promise<void> {
  if (local === "-") return box.putArchive(process.stdin, remote);
  const { dir, name } = chooseTarget(await localPlace(local), await remotePlace(box, remote));
  const tar = await packPath(local, {}, ({ message }) => warn(message));
  await box.putArchive(name ? renameEntries(tar, () => name) : tar, dir);
}

async function copyOut(box: Box, remote: string, local: string): Promise<void> {
  if (local === "-") return pipeline(await box.getArchive(remote), process.stdout, { end: false });
  const { dir, name } = chooseTarget(await remotePlace(box, remote), await localPlace(local));
  const tar = await box.getArchive(remote);
  const { skipped } = await unpack(name ? renameEntries(tar, () => name) : tar, dir);
  for (const { path, reason } of skipped) say(`Skipped ${oneLine(`${path}: ${reason}`)}.`);
  if (skipped.length > 0) process.exitCode = 1;
}

/** Follows the rules of `docker cp`. Gives the folder that takes the contents and, for a file, its name there. */
function chooseTarget(source: Place, destination: Place): { dir: string; name?: string } {
  const { paths } = destination;
  const sourceName = source.paths.basename(source.path);
  if (source.kind === "missing") throw new Error(`'${source.path}' does not exist. Check the path.`);
  if (source.kind === "file") {
    const namesFolder = destination.kind === "folder" || destination.path.endsWith("/");
    return namesFolder
      ? { dir: destination.path, name: sourceName }
      : { dir: paths.dirname(destination.path), name: paths.basename(destination.path) };
  }
  if (destination.kind === "file") throw new Error(`'${destination.path}' is a file. Copy a folder to a folder.`);
  const takesContents = destination.kind === "missing" || sourceName === "." || sourceName === "..";
  return { dir: takesContents ? destination.path : paths.join(destination.path, sourceName) };
}

async function localPlace(local: string): Promise<Place> {
  const stats = await stat(local).catch((error) => (codeOf(error) === "ENOENT" ? undefined : Promise.reject(error)));
  return { path: local, paths: path, kind: !stats ? "missing" : stats.isDirectory() ? "folder" : "file" };
}

async function remotePlace(box: Box, remote: string): Promise<Place> {
  // No name contains a slash, so this works for a folder of any size.
  const kind = await box.listFolder(remote, { contains: "/" }).then<Kind, Kind>(
    () => "folder",
    (error) => {
      if (codeOf(error) === "not_a_folder") return "file";
      if (codeOf(error) === "file_not_found") return "missing";
      throw error;
    },
  );
  return { path: remote, paths: posix, kind };
}
