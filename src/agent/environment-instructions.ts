import type { EnvironmentSnapshot } from "../protocol/environment.js";

const HELPERS =
  "- The command `apply_patch` edits files: give it a `*** Begin Patch` patch on stdin. The command `view_image PATH` shows you a picture.";

/** Describes the sandbox to the model, which would otherwise spend its first commands finding that out. */
export function environmentInstructions(environment: EnvironmentSnapshot, isHost = false): string {
  const { os, architecture, shell, user, working_directory, shell_mode, limits } = environment;
  const tools = Object.entries(environment.tools);
  const installed = tools.flatMap(([name, version]) => (version ? `${name} (${version.replace(/ \(.*/, "")})` : []));
  const missing = tools.flatMap(([name, version]) => (version ? [] : name));
  const packages = Object.entries(environment.python_packages).map(([name, version]) => `${name} ${version}`);
  return [
    "## Shell environment",
    `- ${os}, ${architecture}. The shell is ${shell}, and is ${shell_mode}. You are ${user}, in ${working_directory}.`,
    installed.length > 0 && `- Installed: ${installed.join(", ")}.`,
    missing.length > 0 && `- Not installed: ${missing.join(", ")}.`,
    packages.length > 0
      ? `- Python packages: ${packages.join(", ")}.`
      : environment.tools.python && "- Python has only its standard library.",
    !isHost && HELPERS,
    isHost
      ? "- This is the user's own machine, with its network and its real files. There is no sandbox."
      : `- ${describeNetwork(environment)}`,
    !isHost &&
      `- Limits: ${limits.memory} of memory, ${limits.cpus} CPU, ${limits.processes} processes, ${limits.disk} of disk.`,
    `- A command gets ${limits.command_timeout_ms} ms (timeout_ms, up to ${limits.max_command_timeout_ms}) and ${limits.output_length} characters of output.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function describeNetwork({ network_policy, secrets }: EnvironmentSnapshot): string {
  if (network_policy.type === "disabled") return "There is no network, so nothing can be downloaded or installed.";
  return [
    `The network reaches only ${network_policy.allowed_domains.join(", ")}, through an HTTP proxy that is set up already.`,
    ...secrets.map(
      ({ name, domain }) => `$${name} stands for a secret in the headers and URL of HTTPS requests to ${domain}.`,
    ),
  ].join(" ");
}
