import { formatSize } from "../protocol/common.js";
import type { EnvironmentSnapshot } from "../protocol/environment.js";
import { errors } from "../protocol/errors.js";
import type { Pool } from "../sandbox/pool.js";
import type { Runtime, SandboxSpec } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { MetaStore } from "../store/meta-store.js";
import { sha256 } from "../util/hash.js";
import { unlessAborted } from "../util/signals.js";
import { defaultSpec } from "./config.js";
import type { RunningContainer } from "./running-container.js";
import { showUser } from "./user.js";

const PROBE_TIMEOUT_MS = 30_000;
const MAX_LINE_LENGTH = 80;

const MAX_PACKAGES = 60;

/** Prints the Python packages that somebody asked for by name, or that no other needs. */
const LIST_PACKAGES = `
import re
from importlib.metadata import distributions
plain = lambda name: re.sub(r"[-_.]+", "-", re.match(r"[\\w.-]*", name)[0]).lower()
found = [each for each in distributions() if each.metadata["Name"]]
needed = {plain(name) for each in found for name in each.requires or [] if "extra" not in name.partition(";")[2]}
for each in found:
    name = plain(each.metadata["Name"])
    if name not in ("pip", "setuptools", "wheel") and (name not in needed or each.read_text("REQUESTED") is not None):
        print("package.%s=%s" % (name, each.version), flush=True)
`;

/** Prints `name=value` lines. A tool is reported before it is run, so one that hangs is not taken for missing. */
const probeScript = (tools: string[]): string => `
  [ -r /etc/os-release ] && . /etc/os-release
  echo "os=\${PRETTY_NAME:-$(uname -s)}"; echo "architecture=$(uname -m)"; echo "user=$(id -un)"; echo "directory=$PWD"
  echo "shell=\${BASH_VERSION:+bash }\${BASH_VERSION:-POSIX sh}"
  for tool in ${tools.join(" ")}; do
    command -v "$tool" >/dev/null || continue
    echo "tool.$tool=installed"
    flag=--version; [ "$tool" = go ] && flag=version
    { said=$("$tool" "$flag" 2>&1) && echo "$said" | while read -r line; do [ "$line" ] && echo "tool.$tool=$line" && break; done; } &
  done
  python3 -c '${LIST_PACKAGES}' 2>/dev/null &
  wait`;

/** Tells what a container is like, from a probe of its image that is made once and stored. */
export class Environments {
  private readonly probes = new Map<string, Promise<Record<string, string>>>();

  constructor(private readonly deps: { settings: Settings; runtime: Runtime; pool: Pool; meta: MetaStore }) {}

  async snapshot(container: RunningContainer, settings: Settings, signal: AbortSignal): Promise<EnvironmentSnapshot> {
    const { spec, network } = container.config;
    const found = await unlessAborted(this.probeOnce(spec.image), signal);
    const { image, shell_mode, network_policy } = container.toObject();
    const { command_timeout_ms, max_command_timeout_ms, output_length } = settings;
    return {
      object: "container.environment",
      image,
      shell_mode,
      network_policy,
      secrets: network.type === "allowlist" ? network.secrets.map(({ name, domain }) => ({ name, domain })) : [],
      os: found.os ?? "",
      architecture: found.architecture ?? "",
      shell: found.shell ?? "",
      user: spec.root || (spec.uid ?? spec.userName) !== undefined ? showUser(spec) : (found.user ?? ""),
      working_directory: found.directory ?? "",
      tools: Object.fromEntries(settings.probe_tools.map((tool) => [tool, found[`tool.${tool}`] ?? null])),
      python_packages: Object.fromEntries(
        Object.entries(found)
          .flatMap(([key, version]) => (key.startsWith("package.") ? [[key.replace("package.", ""), version]] : []))
          .sort()
          .slice(0, MAX_PACKAGES),
      ),
      limits: {
        memory: formatSize(spec.memoryBytes),
        cpus: spec.cpus,
        processes: spec.processes,
        disk: formatSize(spec.diskBytes),
        command_timeout_ms,
        max_command_timeout_ms,
        output_length,
      },
    };
  }

  private async probeOnce(image: string): Promise<Record<string, string>> {
    const { settings, runtime, meta } = this.deps;
    const script = probeScript(settings.probe_tools);
    const key = `environment:${sha256((await runtime.prepare(image)) + script)}`;
    let probe = this.probes.get(key);
    if (!probe) {
      probe = meta
        .remember(key, () => this.probe({ ...defaultSpec(settings), image, root: false }, script))
        .then(parseLines);
      probe.catch(() => this.probes.delete(key));
      this.probes.set(key, probe);
    }
    return probe;
  }

  /**
   * Runs the probe in a sandbox of its own. Every tenant's model sees the result, so no tenant's files may affect it.
   */
  private async probe(spec: SandboxSpec, command: string): Promise<string> {
    const { pool } = this.deps;
    const claim = pool.claim(spec);
    try {
      await claim.started;
      const { stdout, stderr } = await claim.sandbox.runOwn(command, PROBE_TIMEOUT_MS);
      if (!stdout.includes("shell="))
        throw errors.sandboxFailed(`its environment could not be probed. ${stderr.trim()}`);
      return stdout.replaceAll("\0", "");
    } finally {
      pool.launcher.discard(claim);
    }
  }
}

const parseLines = (text: string): Record<string, string> =>
  Object.fromEntries(
    [...text.matchAll(/^([^=\n]+)=(.*)$/gm)].map(([, name, value]) => [name, value?.slice(0, MAX_LINE_LENGTH)]),
  );
