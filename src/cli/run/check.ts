import { existsSync, mkdtempSync, rmdirSync, statSync } from "node:fs";
import { dirname, join, posix, resolve } from "node:path";
import { Glob } from "../../client/files/glob.js";
import { codeOf } from "../../util/errors.js";
import { FROM_IMAGE, type RunFlags } from "./run-flags.js";
import type { ServiceFlag } from "./service-flag.js";

/** Checks the flags first, so that a mistake does not show only after an hour of tests. */
export function checkFlags(flags: RunFlags): void {
  const { include = [], exclude = [], artifact = [], service = [], workdir } = flags;
  for (const pattern of [...include, ...exclude, ...artifact]) Glob.parse(pattern);
  if (!flags.build && (flags.file || flags.target || flags.buildArg))
    throw new Error("--file, --target and --build-arg belong to a build. Give --build too.");
  if (flags.cacheFile && !flags.cache) throw new Error("--cache-file holds the paths of --cache. Give at least one.");
  if (workdir !== undefined && workdir !== FROM_IMAGE) checkWorkdir(posix.normalize(workdir));
  checkServices(service);

  if (flags.artifactDir && artifact.length > 0) checkWritable("--artifact-dir", flags.artifactDir, "folder");
  if (flags.serviceLogs) checkWritable("--service-logs", flags.serviceLogs, "folder");
  if (flags.saveSnapshot) checkWritable("--save-snapshot", flags.saveSnapshot, "file");
  if (flags.cacheFile) checkWritable("--cache-file", flags.cacheFile, "file");
}

function checkWorkdir(path: string): void {
  if (path === "/" || path.split("/").includes(".."))
    throw new Error("--workdir is a subfolder of this folder, or a folder such as /app to copy it to.");
  if (!path.startsWith("/") && !(existsSync(path) && statSync(path).isDirectory()))
    throw new Error(`--workdir: this folder has no subfolder '${path}'. Check the path.`);
}

function checkServices(services: ServiceFlag[]): void {
  const byName = new Map(services.map((service) => [service.name, service]));
  if (byName.size < services.length) throw new Error("Two services have one name. Give each --service its own.");
  const checked = new Set<string>();
  const checkLinks = ({ name, links }: ServiceFlag, way: string[]): void => {
    if (way.includes(name))
      throw new Error(
        `The services link in a circle (${[...way, name].join(", ")}), so none can start first. Remove a link.`,
      );
    if (checked.has(name)) return;
    for (const link of links) {
      const target = byName.get(link);
      if (!target) throw new Error(`The service ${name} links to '${link}', which is no service. Check the name.`);
      checkLinks(target, [...way, name]);
    }
    checked.add(name);
  };
  for (const service of services) checkLinks(service, []);
}

/** Tries the nearest folder that exists, and leaves nothing in it. */
function checkWritable(flag: string, path: string, kind: "file" | "folder"): void {
  if (kind === "file" && existsSync(path) && statSync(path).isDirectory())
    throw new Error(`${flag}: ${path} is a folder. Name a file.`);
  let folder = kind === "file" ? dirname(resolve(path)) : resolve(path);
  while (!existsSync(folder) && dirname(folder) !== folder) folder = dirname(folder);
  try {
    rmdirSync(mkdtempSync(join(folder, ".shellyard-")));
  } catch (error) {
    throw new Error(`${flag}: ${path} cannot be written (${codeOf(error)} at ${folder}). Choose another place.`);
  }
}
