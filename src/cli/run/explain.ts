import type { Box } from "../../client/box.js";
import { REFUSAL_NOTE, type Refusal } from "../../protocol/containers.js";
import { presetFor } from "../../settings/domain-presets.js";
import { givenUrl } from "../given-url.js";
import { say } from "../print.js";
import type { Ending } from "./execute.js";
import type { RunFlags } from "./run-flags.js";

/** What programs say when a name cannot be looked up, as in a container with no network. */
const NO_NETWORK =
  /EAI_AGAIN|ENETUNREACH|Temporary failure (in name resolution|resolving)|Could(n't| not) resolve host|[Nn]etwork is unreachable|UnknownHostException|bad address|temporary error \(try again later\)/;

/** The server names its own fields, where this command has flags. */
export const inTermsOfFlags = (message: string): string =>
  message.replace(/^'memory_limit'|(?<=MiB, set by )memory_limit/, "--memory").replace(/^'cpus'/, "--cpus");

/** Tells what the command's own output does not show. */
export async function explainEnding(box: Box, ending: Ending | undefined, flags: RunFlags): Promise<void> {
  // A server of the first release lists no refusals, and the command's notes then stand in.
  const refusals = await box.refusals().catch(() => []);
  for (const note of ending?.notes ?? [])
    if (refusals.length === 0 || !note.startsWith(REFUSAL_NOTE)) say(inTermsOfFlags(note));
  if (ending?.timedOut) say("The command timed out. --timeout gives it longer.");
  explainRefusals(refusals, flags);
  if (!flags.allow && ending?.exitCode && NO_NETWORK.test(ending.lastOutput))
    say("The container has no network. Give --allow with a domain, or a preset such as npm.");
}

function explainRefusals(refusals: Refusal[], flags: RunFlags): void {
  const hostsFor = (wanted: Refusal["fix"]) => [
    ...new Set(refusals.flatMap(({ host, fix }) => (fix === wanted ? host.replace(/:(80|443)$/, "") : []))),
  ];
  for (const { reason, fix } of refusals) if (fix !== "allowed_domains") say(`Refused: ${reason}`);

  const internal = hostsFor("internal_hosts");
  if (internal.length > 0)
    say(
      `If you trust that address, set SHELLYARD_INTERNAL_HOSTS=${internal.join(",")}${givenUrl(flags) ? " on the server" : ""}.`,
    );
  const unlisted = hostsFor("allowed_domains");
  const additions = new Set(unlisted.map((host) => presetFor(host) ?? host));
  if (unlisted.length > 0)
    say(`Refused: ${unlisted.join(", ")}. If they are needed, add --allow ${[...additions].join(",")}`);
}
