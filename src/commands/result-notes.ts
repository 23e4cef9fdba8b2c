import type { CommandRequest } from "../channel/messages.js";
import { isImageAllowed } from "../containers/options.js";
import { hasErrorCode } from "../protocol/errors.js";
import type { CommandOutput } from "../protocol/exec.js";
import { messageOf } from "../util/errors.js";
import type { Execution } from "./execution.js";

const DATA_IMAGE = "shellyard/data";

/** The names under which the packages of `sandbox-images/data` are imported. */
export const DATA_MODULES =
  "IPython PIL docx matplotlib numpy openpyxl pandas pdfplumber pptx pypdf scipy seaborn tabulate xlrd".split(" ");

const MISSING_MODULE = /^ModuleNotFoundError: No module named '(\w+)'/gm;
/** A traceback is the last thing that its program prints. */
const SEARCHED_LENGTH = 4000;

/** Returns what the server, and not the supervisor, knows of why a command failed. */
export function explainResult(
  execution: Execution<"shell"> | Execution<"python">,
  { timeoutMs }: CommandRequest,
  output: CommandOutput,
): string[] {
  // Python has its own timeout, and its own words for it.
  const hasTimedOut = output.outcome.type === "timeout" && execution.request.kind === "shell";
  return [
    ...execution.container.takeNotes(),
    ...(hasErrorCode(execution.stop.reason, "command_stopped") ? [messageOf(execution.stop.reason)] : []),
    ...explainMissingModule(execution, output),
    ...(hasTimedOut ? [`The command was killed at its time limit of ${timeoutMs} ms (timeout_ms).`] : []),
  ];
}

function explainMissingModule(
  { caller, container }: Execution<"shell"> | Execution<"python">,
  { stdout, stderr, outcome }: CommandOutput,
): string[] {
  const { spec, hostDir } = container.config;
  if (hostDir || spec.image === DATA_IMAGE || !isImageAllowed(DATA_IMAGE, caller.settings)) return [];
  // A command that succeeds may only have printed an old log.
  const hasFailed = outcome.type === "exit" && outcome.exit_code !== 0;
  const ends = `${hasFailed ? stdout.slice(-SEARCHED_LENGTH) : ""}\n${stderr.slice(-SEARCHED_LENGTH)}`;
  const missing = [...ends.matchAll(MISSING_MODULE)].find(([, name = ""]) => DATA_MODULES.includes(name))?.[1];
  return missing
    ? [`The image ${DATA_IMAGE} has ${missing}. The user can choose it for a new container, with the option image.`]
    : [];
}
