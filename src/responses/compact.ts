import type { Caller } from "../access/caller.js";
import type { Reservation } from "../access/memory-budget.js";
import { countGroupTokens, toGroups } from "../agent/compaction/groups.js";
import { summaryGroup } from "../agent/compaction/strategies.js";
import { summarizeWith } from "../agent/compaction/summarizer.js";
import { filterOutput } from "../agent/output-filter.js";
import { newId, unixSeconds } from "../protocol/ids.js";
import type { Item } from "../protocol/responses/items.js";
import type { CompactedResponse, CreateResponseRequest } from "../protocol/responses/responses.js";
import type { HistoryStore, Spans } from "../store/history-store.js";
import type { ResponseDeps } from "./deps.js";
import { applyApprovals } from "./input/approval-history.js";
import { compactionItem } from "./input/compaction-item.js";
import { loadHistory } from "./input/history.js";
import { findOrigin } from "./input/past.js";
import { buildConversation, outputFilterFor } from "./input/prompt.js";
import { addUsage } from "./output/response-object.js";

/** The rest of the window is for the summary and its instructions. */
const TRANSCRIPT_SHARE = 0.7;

/** Replaces a conversation with its user messages, and a sealed item that holds its summary and its last request. */
export async function compact(
  deps: ResponseDeps,
  caller: Caller,
  request: CreateResponseRequest,
  { signal, memory }: { signal: AbortSignal; memory: Reservation },
): Promise<CompactedResponse> {
  const { store, models, windows, turnLog } = deps;
  const { tenant } = caller;
  const model = models.resolve(request.model);
  const findWindow = async () => (await windows.find(request.model, signal)).window;
  const origin = await findOrigin(store, tenant, request);
  const loaded = await loadHistory(deps, caller, request, { memory, findWindow, mayShorten: true, origin });
  const said = await readUserMessages(store.history, origin.spans, caller.settings.max_history_size, memory);
  const { history } = await applyApprovals(deps, caller, loaded, []);
  const messages = await buildConversation(deps, caller, request, { history, memory });
  const filter = outputFilterFor(deps, caller);
  const groups = toGroups(messages.map((message) => filterOutput(message, filter)));

  const budget = (await findWindow()) * TRANSCRIPT_SHARE;
  const { text, usage } = await summarizeWith(model, groups, budget, signal);
  const kept = [...groups.filter(({ pinned }) => pinned), summaryGroup(text)];

  const id = newId("response");
  const { containerId } = history;
  const log = turnLog.for({ tenant, key: caller.keyName, session: containerId ?? id, response: id });
  log({ type: "compaction", tokens_before: countGroupTokens(groups), tokens_after: countGroupTokens(kept) });
  return {
    id,
    object: "response.compaction",
    created_at: unixSeconds(),
    output: [
      ...history.items.filter(({ type }) => type === "additional_tools"),
      ...said,
      ...history.input.filter(isUserMessage),
      compactionItem(store.secret, { tenant, containerId, messages: kept.flatMap(({ messages }) => messages) }),
    ],
    usage: addUsage(null, usage),
  };
}

const isUserMessage = (item: Item | undefined): boolean => item?.type === "message" && item.role === "user";

/** Reads the newest messages of the user that fit in `maxBytes`, also those that are too old for a prompt. */
async function readUserMessages(
  history: HistoryStore,
  spans: Spans,
  maxBytes: number,
  memory: Reservation,
): Promise<Item[]> {
  const messages: Item[] = [];
  let bytes = 0;
  for await (const heads of history.heads(spans, "desc")) {
    for (const head of heads) {
      if (!isUserMessage(await history.loadBriefly(head))) continue;
      bytes += head.bytes;
      if (bytes > maxBytes) return messages.reverse();
      await memory.add(head.bytes);
      const message = await history.load(head);
      if (message) messages.push(message);
    }
  }
  return messages.reverse();
}
