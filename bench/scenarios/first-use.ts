import { randomUUID } from "node:crypto";
import { cpSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { shellyard } from "../contenders/shellyard.js";
import { PACKAGE_ROOT, startServer } from "../server.js";
import { type Bench, echoHi } from "./scenario.js";

const IMAGES = ["base", "tools"];

async function timeFirstCommand(scratchDir: string, root?: string): Promise<number> {
  await using server = await startServer(scratchDir, {}, root);
  await echoHi(await shellyard(server).create());
  return (performance.now() - server.startedAt) / 1000;
}

/** A copy of the package whose Dockerfiles share no layer with any image, so the engine need not be emptied. */
function unbuiltCopy(scratchDir: string): string {
  const root = mkdtempSync(join(scratchDir, "package-"));
  for (const name of ["src", "dist", "sandbox-images", "package.json"])
    cpSync(join(PACKAGE_ROOT, name), join(root, name), { recursive: true });
  symlinkSync(join(PACKAGE_ROOT, "node_modules"), join(root, "node_modules"));
  for (const image of IMAGES) {
    const file = join(root, "sandbox-images", image, "Dockerfile");
    writeFileSync(file, readFileSync(file, "utf8").replace(/^FROM .*/m, `$&\nLABEL bench=${randomUUID()}`));
  }
  return root;
}

export async function firstUse({ docker, report, scratchDir }: Bench): Promise<void> {
  const root = unbuiltCopy(scratchDir);
  report.value("From an empty engine to the first command", await timeFirstCommand(scratchDir, root), "s");
  report.value("From `serve` to the first command, images built", await timeFirstCommand(scratchDir), "s");

  const { buildContext } = await import(pathToFileURL(join(root, "src/sandbox/build-context.ts")).href);
  const [base, tools] = IMAGES.map((image) => buildContext(`shellyard/${image}`).tag);
  await docker.getVolume(`shellyard-tools-${tools.split(":")[1]}`).remove();
  for (const tag of [base, tools]) await docker.getImage(tag).remove();
}
