import { oneLine, showCommand } from "../util/escape.js";
import { parseJson } from "../util/json.js";
import type { Approval } from "./approvals.js";

/**
 * Describes all that an approval would allow. It includes `cwd`, variables and stdin, since they can change what a
 * command does.
 */
export function describeCall({ name, commands, arguments: json, container_env }: Approval): string {
  const parsed = parseJson(json);
  const all = typeof parsed === "object" && parsed !== null ? parsed : { arguments: json };
  const others = [...Object.entries(all), ["container_env", container_env ?? null] as const].filter(
    ([key, value]) => value !== null && !(commands.length > 0 && ["commands", "code"].includes(key)),
  );
  return [
    ...(name === "shell" ? [] : [`tool: ${oneLine(name)}`]),
    ...commands.map(showCommand),
    ...others.map(([key, value]) => oneLine(`with ${key}: ${JSON.stringify(value)}`)),
  ].join("\n");
}
