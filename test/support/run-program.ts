import { execFile } from "node:child_process";
import { CLI, cleanEnv, quickEnv } from "./server-process.js";

/** Runs a program to its end. A failure is a result, not an exception. */
export function runProgram(program, args, { env = {}, cwd, input = "" } = {}) {
  return new Promise((resolve) => {
    const child = execFile(
      program,
      args,
      { cwd, env: { ...cleanEnv, ...env }, maxBuffer: 1 << 28 },
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

export const shellyard = (args, options?) =>
  runProgram(process.execPath, [CLI, ...args], { ...options, env: { ...quickEnv, ...options?.env } });
