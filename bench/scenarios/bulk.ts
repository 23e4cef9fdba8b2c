import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "../contenders/contender.js";
import { shellyard } from "../contenders/shellyard.js";
import { inTurns, timed } from "../measure.js";
import { MB } from "../processes.js";
import { startServer } from "../server.js";
import { type Bench, sandboxesOf } from "./scenario.js";

const FILES_PER_FOLDER = 100;

type Compare = (work: string, turn: (sandbox: Sandbox) => (() => Promise<number>) | undefined) => Promise<void>;

async function withContenders({ peers, report, scratchDir, scaled }: Bench, use: (compare: Compare) => Promise<void>) {
  await using server = await startServer(scratchDir);
  await using sandboxes = await sandboxesOf([shellyard(server), ...peers]);
  await use(async (work, turn) => {
    const samples = await inTurns(scaled(5), sandboxes.each(turn), { warmUp: false });
    report.compare(work, samples.Shellyard, samples, 1, { movesFiles: true });
  });
}

async function copyBothWays(compare: Compare, scratchDir: string, name: string, what: string): Promise<void> {
  const source = join(scratchDir, name);
  // What the engine copies in is root's, and the image's user could not delete it.
  await compare(`${what}, in`, (sandbox) => async () => {
    await sandbox.run(`mv ${name} "$(mktemp -u old.XXXXXX)" 2>/dev/null; sync`);
    return timed(() => sandbox.copyIn(source));
  });
  await compare(`${what}, out`, (sandbox) => async () => {
    const target = mkdtempSync(join(scratchDir, "out-"));
    execFileSync("sync");
    const ms = await timed(() => sandbox.copyOut(name, target));
    execFileSync("diff", ["-rq", source, join(target, name)]);
    rmSync(target, { recursive: true });
    return ms;
  });
}

export const bulk = (bench: Bench): Promise<void> =>
  withContenders(bench, async (compare) => {
    const megabytes = bench.scaled(200);
    const bytes = megabytes * MB;
    await compare(
      `${megabytes} MB of streamed output`,
      ({ stream }) =>
        stream && (() => timed(async () => assert.equal(await stream(`head -c ${bytes} /dev/zero`), bytes))),
    );
    writeFileSync(join(bench.scratchDir, "large.bin"), randomBytes(bytes));
    await copyBothWays(compare, bench.scratchDir, "large.bin", `A ${megabytes} MB file`);
  });

export const folders = (bench: Bench): Promise<void> =>
  withContenders(bench, async (compare) => {
    const files = bench.scaled(10_000);
    for (let index = 0; index < files; index++) {
      const folder = join(bench.scratchDir, "many", String(Math.floor(index / FILES_PER_FOLDER)));
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `${index}.txt`), randomBytes(512).toString("hex"));
    }
    await copyBothWays(compare, bench.scratchDir, "many", `A folder of ${files.toLocaleString("en")} files`);
  });
