import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { codeOf } from "../util/errors.js";
import { onAbort } from "../util/signals.js";
import { ShellyardError } from "./error.js";
import type { Abortable } from "./transport.js";
import type { OptionNames } from "./unknown-options.js";

export interface BuildOptions extends Abortable {
  /** The folder to build. */
  context: string;
  /** Its Dockerfile if absent. Like `context`, this path starts from the current folder. */
  file?: string | undefined;
  target?: string | undefined;
  buildArgs?: Record<string, string> | undefined;
}

export const BUILD_OPTIONS: OptionNames<BuildOptions> = {
  context: true,
  file: true,
  target: true,
  buildArgs: true,
  signal: true,
};

export interface Builder {
  /** The setting `build_network`. */
  network: string | undefined;
  onProgress(line: string): void;
}

const LINES_SHOWN_ON_FAILURE = 8;

/**
 * Builds an image on this machine's engine, and resolves with its id. Docker's own command does it, since a real
 * Dockerfile needs all that it knows: BuildKit, .dockerignore, logins and proxies.
 */
export async function buildImage(
  { context, file, target, buildArgs = {}, signal }: BuildOptions,
  builder: Builder,
): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "shellyard-build-"));
  try {
    // An engine that runs without its bridge has no other network for a build.
    const hasBridge = async () =>
      (await docker(["network", "ls", "--format={{.Driver}}", "--filter=driver=bridge"], signal)).includes("bridge");
    const network = builder.network ?? ((await hasBridge()) ? undefined : "host");
    const flags = Object.entries({ iidfile: join(folder, "id"), file: file && resolve(file), target, network })
      .concat(Object.entries(buildArgs).map(([name, value]) => ["build-arg", `${name}=${value}`]))
      .flatMap(([flag, value]) => (value ? `--${flag}=${value}` : []));
    await docker(["build", "--force-rm", ...flags, resolve(context)], signal, builder.onProgress);
    return (await readFile(join(folder, "id"), "utf8")).trim();
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Resolves with the last lines that it printed. */
async function docker(
  args: string[],
  signal: AbortSignal | undefined,
  onLine?: (line: string) => void,
): Promise<string[]> {
  const child = spawn("docker", args, { env: process.env, stdio: ["ignore", "pipe", "pipe"] });
  const unlink = signal && onAbort(signal, () => child.kill());
  let recent: string[] = [];
  for (const input of [child.stdout, child.stderr])
    createInterface({ input }).on("line", (line) => {
      if (!line.trim()) return;
      recent = [...recent, line].slice(-LINES_SHOWN_ON_FAILURE);
      onLine?.(line);
    });
  const [exitCode] = await once(child, "close")
    .catch((cause) => {
      const message = `A build needs the command 'docker', which cannot be started (${codeOf(cause)}). Install Docker's CLI.`;
      throw new ShellyardError(message, "build_failed", { cause });
    })
    .finally(unlink);
  signal?.throwIfAborted();
  if (exitCode !== 0) throw new ShellyardError(`The build failed:\n${recent.join("\n")}`, "build_failed");
  return recent;
}
