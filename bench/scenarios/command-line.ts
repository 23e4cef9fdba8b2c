import { execFile } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { copyCheckout, install, packTarball } from "../../test/install/packages.js";
import { inTurns, timed } from "../measure.js";
import { MB } from "../processes.js";
import { PACKAGE_ROOT, startServer } from "../server.js";
import type { Bench } from "./scenario.js";

const run = promisify(execFile);

export async function commandLine({ image, report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await startServer(scratchDir);
  const cwd = mkdtempSync(join(scratchDir, "empty-"));
  const timing =
    (program: string, ...args: string[]) =>
    () =>
      timed(() => {
        const running = run(program, args, { cwd });
        running.child.stdin.end();
        return running;
      });
  const shellyard = (...args: string[]) => timing(process.execPath, join(PACKAGE_ROOT, "dist/cli/main.js"), ...args);

  const samples = await inTurns(scaled(10), {
    docker: timing("docker", "run", "--rm", "--network", "none", image, "true"),
    run: shellyard("run", "--", "true"),
    onServer: shellyard("run", "--url", server.baseUrl, "--api-key", server.apiKey, "--", "true"),
    node: timing(process.execPath, "-e", ""),
    help: shellyard("--help"),
  });
  report.ratio("`shellyard run -- true`, against `docker run --rm`", samples.run, samples.docker, 2.5);
  report.ratio("The same on a running server, with `--url`", samples.onServer, samples.docker);
  report.ratio("`shellyard --help`, against `node -e ''`", samples.help, samples.node, 4);
}

/** The disk that the package and all its dependencies take in a new project. */
export async function installedSize({ report, scratchDir }: Bench): Promise<void> {
  const tarball = await packTarball(await copyCheckout(join(scratchDir, "source")));
  const project = await install(join(scratchDir, "project"), [tarball]);
  const { stdout } = await run("du", ["-sk", join(project, "node_modules")]);
  report.value("Installed size", (1024 * Number.parseInt(stdout, 10)) / MB, "MB", 70);
}
