import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { API_KEY } from "../support/api.js";

/** Runs one of the repository's Python programs against a server, as a user would: by base URL and key alone. */
export async function runPython({ baseUrl }, [script, ...args], { cwd, input = "" } = {}) {
  const env = { ...process.env, OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: API_KEY };
  const running = promisify(execFile)(resolve(".venv/bin/python"), [resolve(script), ...args], { cwd, env });
  running.child.stdin.end(input);
  return (await running).stdout;
}
