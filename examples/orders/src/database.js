import { execFileSync } from "node:child_process";

/** Through psql, so that this example has nothing to install. PGHOST and PGUSER say where to. */
export function sql(text, values = {}) {
  const variables = Object.entries({ ON_ERROR_STOP: 1, ...values }).map(([name, value]) => `--set=${name}=${value}`);
  return execFileSync("psql", ["-XqtA", ...variables], { input: text, encoding: "utf8", stdio: "pipe" }).trim();
}
