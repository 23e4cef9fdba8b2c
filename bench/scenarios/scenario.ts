import assert from "node:assert/strict";
import type Docker from "dockerode";
import type { Contender, Sandbox } from "../contenders/contender.js";
import { shellyard } from "../contenders/shellyard.js";
import { repeat, timed } from "../measure.js";
import type { Report } from "../report.js";
import { startServer } from "../server.js";

export interface Bench {
  docker: Docker;
  peers: Contender[];
  report: Report;
  scratchDir: string;
  image: string;
  /** A count of rounds or of sessions, made smaller by `--quick`. */
  scaled(count: number): number;
}

/** An answer that is wrong must not count as a fast one. */
export async function echoHi(sandbox: Sandbox): Promise<void> {
  assert.equal(await sandbox.run("echo hi"), "hi\n");
}

/** Back to back, with no pause in which to prepare the next. */
export const timeEchoes = (sandbox: Sandbox, count: number): Promise<number[]> =>
  repeat(count, () => timed(() => echoHi(sandbox)));

/** One sandbox of each contender. */
export async function sandboxesOf(contenders: Contender[]) {
  const all: [string, Sandbox][] = [];
  for (const { name, create } of contenders) all.push([name, await create()]);
  return {
    each: <Turn>(turn: (sandbox: Sandbox) => Turn | undefined): Record<string, Turn> =>
      Object.fromEntries(all.map(([name, sandbox]) => [name, turn(sandbox)]).filter(([, made]) => made)),
    async [Symbol.asyncDispose]() {
      for (const [, sandbox] of all) await sandbox.remove();
    },
  };
}

/** A server as it is after some use, when V8 has compiled its code. The sandbox that warmed it up is not measured. */
export async function warmServer({ scratchDir, scaled }: Pick<Bench, "scratchDir" | "scaled">, settings = {}) {
  const server = await startServer(scratchDir, settings);
  const sandbox = await shellyard(server, { shell_mode: "persistent" }).create();
  await timeEchoes(sandbox, scaled(3000));
  await repeat(scaled(500), () => timed(() => sandbox.write("a", Buffer.of()).then(() => sandbox.read("a"))));
  await sandbox.remove();
  return server;
}
