import { distance } from "fastest-levenshtein";
import { libraryWarnings, type OnWarning } from "./warnings.js";

/** Names every option of a type, which the compiler checks. */
export type OptionNames<Options> = Record<keyof Options, true>;

/** What Docker, Testcontainers and `child_process` call an option. */
const OTHER_NAMES: Record<string, string[]> = {
  service: ["command", "cmd", "entrypoint"],
  ports: ["exposedPorts"],
  files: ["volumes", "mounts", "bindMounts"],
  env: ["environment"],
  allow: ["network", "domains"],
  waitFor: ["wait", "waitStrategy"],
  timeoutMs: ["timeout", "startupTimeout"],
  cwd: ["workdir", "workingDir"],
  stdin: ["input"],
};

/** JavaScript has no compiler to catch these, and a release accepted them, so they are warnings. */
export function warnOfUnknownOptions(method: string, given: object, names: object, onWarning: OnWarning): void {
  const known = Object.keys(names);
  for (const [option, value] of Object.entries(given)) {
    if (value === undefined || known.includes(option)) continue;
    const meant =
      known.find((name) => OTHER_NAMES[name]?.includes(option)) ?? known.find((name) => distance(name, option) <= 2);
    const advice = meant ? `Did you mean '${meant}'?` : `It takes ${known.join(", ")}.`;
    onWarning(libraryWarnings.unknownOption(method, option, advice));
  }
}
