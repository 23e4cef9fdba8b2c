import type { Caller } from "../../access/caller.js";
import type { RunningContainer } from "../../containers/running-container.js";
import type { Item } from "../../protocol/responses/items.js";
import type { ResponseObject } from "../../protocol/responses/responses.js";
import type { Redactor } from "../../turn-log/redactor.js";
import { describeItem } from "../output/turn-logger.js";

const TITLE_LENGTH = 80;
/** More than a title is redacted, so that a secret across its end is still found. */
const REDACTED_LENGTH = 10_000;

/** Gives an automatic container its title for the console: the start of the user's words, unless none may be kept. */
export function giveTitle(
  container: RunningContainer,
  { caller, response, input }: { caller: Caller; response: ResponseObject; input: Item[] },
  redactor: Redactor,
): void {
  if (container.row.name !== "auto" || container.config.title !== undefined) return;
  const said = response.store ? input.findLast((item) => item.type === "message" && item.role === "user") : undefined;
  const text = said && redactor.redact(describeItem(said).text.slice(0, REDACTED_LENGTH), caller.tenant);
  const words = text?.replace(/\s+/g, " ").trim() || `${response.model} for ${caller.keyName}`;
  container.updateConfig({ title: [...words].slice(0, TITLE_LENGTH).join("") }).catch(() => {});
}
